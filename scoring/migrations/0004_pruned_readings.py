import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0005_failure_records"),
        ("scoring", "0003_actors"),
    ]

    operations = [
        migrations.CreateModel(
            name="PrunedReadings",
            fields=[
                (
                    "device",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="fleet.device",
                    ),
                ),
                ("count", models.PositiveBigIntegerField(default=0)),
            ],
        ),
    ]
