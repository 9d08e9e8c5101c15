import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0004_places_and_aliases"),
    ]

    operations = [
        migrations.AddField(
            model_name="lifeevent",
            name="is_derived",
            field=models.BooleanField(
                db_default=False,
                default=False,
                editable=False,
                help_text="It follows from failure records or logged work, and goes when they do.",
            ),
        ),
        migrations.AddField(
            model_name="lifeevent",
            name="is_reported",
            field=models.BooleanField(
                db_default=False,
                default=False,
                editable=False,
                help_text="A failure that people recorded.",
            ),
        ),
        migrations.CreateModel(
            name="FailureRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("flag", "Flag on a reading"),
                            ("report", "Person's report"),
                            ("order", "Imported order"),
                        ],
                        max_length=10,
                    ),
                ),
                ("time", models.DateTimeField()),
                (
                    "is_date_only",
                    models.BooleanField(default=False, help_text="`time` only names the day."),
                ),
                ("mode", models.TextField(blank=True, verbose_name="failure mode")),
                (
                    "device",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="failure_records",
                        to="fleet.device",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["device", "time"], name="failure_records_by_time")
                ],
            },
        ),
    ]
