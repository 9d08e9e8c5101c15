from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("fleet", "0001_initial")]

    operations = [
        migrations.RenameModel("Backlog", "PendingScore"),
        migrations.RenameIndex("pendingscore", "pending_by_urgency", "backlog_by_urgency"),
        migrations.AlterField(
            "pendingscore",
            "device",
            models.ForeignKey("fleet.device", models.CASCADE, related_name="pending_scores"),
        ),
    ]
