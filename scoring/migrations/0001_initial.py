import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("fleet", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="HealthyPeriod",
            fields=[
                (
                    "device",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="healthy_period",
                        serialize=False,
                        to="fleet.device",
                    ),
                ),
                (
                    "start",
                    models.DateTimeField(help_text="Empty: from its first reading.", null=True),
                ),
                (
                    "end",
                    models.DateTimeField(help_text="Empty: it is still being learned.", null=True),
                ),
                (
                    "marked_by",
                    models.TextField(blank=True, help_text="Empty unless a person vouched for it."),
                ),
                (
                    "is_doubted",
                    models.BooleanField(
                        default=False,
                        help_text="It was unlike its type, so a person has to say if it is healthy.",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ModelVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("is_active", models.BooleanField(default=False)),
                ("content", models.BinaryField(help_text="The model, as compressed JSON.")),
                ("report", models.JSONField()),
                ("origin", models.TextField(blank=True, help_text="How this version came to be.")),
                ("seed", models.PositiveIntegerField(default=0)),
                (
                    "data_digest",
                    models.CharField(
                        blank=True, help_text="Of all that it learned from.", max_length=64
                    ),
                ),
                (
                    "data_until",
                    models.DateTimeField(help_text="The time of its newest reading.", null=True),
                ),
                (
                    "machine_type",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="model_versions",
                        to="fleet.machinetype",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DeviceState",
            fields=[
                (
                    "band",
                    models.CharField(
                        choices=[
                            ("clear", "Clear"),
                            ("unknown", "Unknown"),
                            ("review", "Review"),
                            ("stop", "Stop"),
                        ],
                        default="unknown",
                        max_length=10,
                    ),
                ),
                ("risk", models.FloatField(null=True)),
                ("life", models.FloatField(null=True)),
                ("life_budget", models.FloatField(null=True)),
                ("anomaly_score", models.FloatField(null=True)),
                ("anomalous", models.SmallIntegerField(null=True)),
                ("reason", models.TextField()),
                (
                    "device",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="state",
                        serialize=False,
                        to="fleet.device",
                    ),
                ),
                ("time", models.DateTimeField(null=True)),
                ("scored_at", models.DateTimeField(null=True)),
                ("lease", models.UUIDField(null=True)),
                ("leased_until", models.DateTimeField(null=True)),
                (
                    "model_version",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scoring.modelversion",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Assessment",
            fields=[
                (
                    "band",
                    models.CharField(
                        choices=[
                            ("clear", "Clear"),
                            ("unknown", "Unknown"),
                            ("review", "Review"),
                            ("stop", "Stop"),
                        ],
                        default="unknown",
                        max_length=10,
                    ),
                ),
                ("risk", models.FloatField(null=True)),
                ("life", models.FloatField(null=True)),
                ("life_budget", models.FloatField(null=True)),
                ("anomaly_score", models.FloatField(null=True)),
                ("anomalous", models.SmallIntegerField(null=True)),
                ("reason", models.TextField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "device_id",
                        "time",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("time", models.DateTimeField()),
                (
                    "device",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="assessments",
                        to="fleet.device",
                    ),
                ),
                (
                    "model_version",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scoring.modelversion",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Outline",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField(help_text="The first moment after the stretch.")),
                ("readings", models.PositiveIntegerField(default=0)),
                (
                    "lines",
                    models.BinaryField(
                        help_text="A MessagePack map of name to points. Null while it is still to draw.",
                        null=True,
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="outlines",
                        to="fleet.device",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DeviceBaseline",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "lineage",
                    models.CharField(
                        help_text="Of the anomaly heads that can use it.", max_length=32
                    ),
                ),
                ("learned_at", models.DateTimeField(auto_now=True)),
                ("content", models.BinaryField(help_text="The baseline, as compressed JSON.")),
                (
                    "device",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="baselines",
                        to="fleet.device",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("device", "lineage"), name="one_baseline_a_lineage"
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="modelversion",
            constraint=models.UniqueConstraint(
                fields=("machine_type", "number"), name="one_version_a_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="modelversion",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_active", True)),
                fields=("machine_type",),
                name="one_active_model",
            ),
        ),
        migrations.AddIndex(
            model_name="outline",
            index=models.Index(fields=["device", "start"], name="outlines_by_time"),
        ),
        migrations.AddIndex(
            model_name="outline",
            index=models.Index(
                condition=models.Q(("lines", None)), fields=["id"], name="outlines_to_draw"
            ),
        ),
    ]
