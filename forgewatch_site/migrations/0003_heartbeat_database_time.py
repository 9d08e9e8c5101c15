from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("forgewatch_site", "0002_actors"),
    ]

    operations = [
        migrations.AddField(
            model_name="heartbeat",
            name="database_time",
            field=models.DateTimeField(help_text="That moment, by the database.", null=True),
        ),
    ]
