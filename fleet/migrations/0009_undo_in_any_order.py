import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0008_sign_on_and_site_limits"),
    ]

    operations = [
        migrations.CreateModel(
            name="StepExtent",
            fields=[
                (
                    "step",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="extent",
                        serialize=False,
                        to="fleet.importstep",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("readings", "Readings"),
                            ("devices", "A list of machines"),
                            ("actions", "Past maintenance and failures"),
                        ],
                        max_length=10,
                    ),
                ),
                ("first_device", models.BigIntegerField()),
                ("last_device", models.BigIntegerField()),
                ("first_record", models.BigIntegerField()),
                ("last_record", models.BigIntegerField()),
            ],
        ),
        migrations.AddField(
            model_name="import",
            name="leftovers",
            field=models.JSONField(
                default=dict,
                help_text="Once undone, the ids of what it added that is still in use.",
            ),
        ),
        migrations.AlterField(
            model_name="importstep",
            name="upload",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="steps",
                to="fleet.import",
            ),
        ),
    ]
