from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0005_failure_records"),
    ]

    operations = [
        migrations.AddField(
            model_name="device",
            name="broken_down_at",
            field=models.DateTimeField(
                editable=False,
                help_text="Set while a reported breakdown awaits its repair.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="device",
            name="left_service_at",
            field=models.DateTimeField(
                editable=False, help_text="When its latest time out of service began.", null=True
            ),
        ),
    ]
