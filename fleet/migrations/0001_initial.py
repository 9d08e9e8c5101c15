import django.contrib.auth.validators
import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("admin", "Administrator"),
                            ("planner", "Planner"),
                            ("lead", "Shift lead"),
                            ("viewer", "Viewer"),
                            ("ingest", "Gateway"),
                        ],
                        default="viewer",
                        max_length=10,
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        max_length=100,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                    ),
                ),
                ("is_active", models.BooleanField(default=True, verbose_name="may sign in")),
            ],
            options={
                "verbose_name": "person",
                "verbose_name_plural": "people",
            },
        ),
        migrations.CreateModel(
            name="MachineType",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.SlugField(unique=True)),
                (
                    "source",
                    models.TextField(
                        help_text="The type file, in TOML.", verbose_name="definition"
                    ),
                ),
            ],
            options={
                "ordering": ["key"],
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("admin", "Administrator"),
                            ("planner", "Planner"),
                            ("lead", "Shift lead"),
                            ("viewer", "Viewer"),
                            ("ingest", "Gateway"),
                        ],
                        default="viewer",
                        max_length=10,
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "expires_at",
                    models.DateTimeField(blank=True, help_text="Empty for never.", null=True),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=30)),
                ("parameters", models.JSONField(default=dict)),
                (
                    "requested_by",
                    models.TextField(blank=True, help_text="Empty for a command or the scheduler."),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("progress", models.FloatField(default=0, help_text="From 0 to 1.")),
                (
                    "message",
                    models.TextField(blank=True, help_text="The present step, or how it ended."),
                ),
                ("result", models.JSONField(default=dict)),
                (
                    "result_path",
                    models.TextField(blank=True, help_text="The page that shows the result."),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("leased_until", models.DateTimeField(null=True)),
                (
                    "machine_type",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="fleet.machinetype",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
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
                ("file_name", models.TextField()),
                ("size", models.PositiveBigIntegerField()),
                ("uploaded_by", models.TextField()),
                ("uploaded_at", models.DateTimeField(auto_now_add=True)),
                ("options", models.JSONField(default=dict)),
                (
                    "headers_digest",
                    models.CharField(help_text="Equal for files of one layout.", max_length=64),
                ),
                ("headers", models.JSONField(default=list)),
                ("remarks", models.JSONField(default=list)),
                (
                    "job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="fleet.job",
                    ),
                ),
                (
                    "undo_job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="fleet.job",
                    ),
                ),
                (
                    "machine_type",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="imports",
                        to="fleet.machinetype",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Device",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("site", models.CharField(blank=True, max_length=100)),
                ("line", models.CharField(blank=True, max_length=100)),
                (
                    "added_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False
                    ),
                ),
                (
                    "service",
                    models.CharField(
                        choices=[
                            ("in_service", "In service"),
                            ("out_of_service", "Out of service"),
                            ("retired", "Retired"),
                        ],
                        db_default="in_service",
                        default="in_service",
                        editable=False,
                        max_length=15,
                    ),
                ),
                ("service_changed_at", models.DateTimeField(editable=False, null=True)),
                (
                    "frozen_values",
                    models.JSONField(
                        editable=False,
                        help_text="The channels that are stuck, and at what.",
                        null=True,
                    ),
                ),
                ("oldest_reading_time", models.DateTimeField(editable=False, null=True)),
                ("newest_reading_time", models.DateTimeField(editable=False, null=True)),
                ("gateway_seen_at", models.DateTimeField(editable=False, null=True)),
                (
                    "machine_type",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="devices",
                        to="fleet.machinetype",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Reading",
            fields=[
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
                    "values",
                    models.JSONField(
                        help_text="Numbers and categories by channel, without missing ones."
                    ),
                ),
                (
                    "waveforms",
                    models.BinaryField(
                        help_text="A MessagePack map of channel to little-endian float32 samples.",
                        null=True,
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="readings",
                        to="fleet.device",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Backlog",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "times",
                    models.JSONField(help_text="The readings' times, in microseconds since 1970."),
                ),
                ("size", models.PositiveIntegerField()),
                ("received_at", models.DateTimeField()),
                (
                    "is_history",
                    models.BooleanField(
                        help_text="Imported or scored again, not sent by a gateway."
                    ),
                ),
                (
                    "is_backfill",
                    models.BooleanField(help_text="All were measured long before they arrived."),
                ),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="backlog",
                        to="fleet.device",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["is_history", "is_backfill", "size", "id"],
                        name="backlog_by_urgency",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="ImportPart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("content", models.BinaryField()),
                (
                    "upload",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="parts",
                        to="fleet.import",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("upload", "number"), name="one_part_a_place")
                ],
            },
        ),
        migrations.CreateModel(
            name="ImportStep",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("counts", models.JSONField()),
                (
                    "rejected",
                    models.BinaryField(help_text="The rejected rows, as compressed MessagePack."),
                ),
                (
                    "journal",
                    models.BinaryField(
                        help_text="Likewise, what changed. Null once undone.", null=True
                    ),
                ),
                (
                    "upload",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="fleet.import",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("upload", "number"), name="each_step_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="LifeEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("time", models.DateTimeField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("failure", "Failure"),
                            ("repair", "Repair"),
                            ("renewal", "New life"),
                            ("averted", "Averted failure"),
                        ],
                        max_length=10,
                    ),
                ),
                ("mode", models.TextField(blank=True, verbose_name="failure mode")),
                (
                    "device",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="life_events",
                        to="fleet.device",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["time"], name="life_events_by_time")],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("device", "kind", "time"), name="one_event_at_a_time"
                    )
                ],
            },
        ),
    ]
