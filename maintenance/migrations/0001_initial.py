import uuid
from decimal import Decimal

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import fleet.models.areas
import maintenance.models.actions
import maintenance.models.notifications
import maintenance.models.planning


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("fleet", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("message_id", models.UUIDField(default=uuid.uuid4)),
                ("payload", models.JSONField()),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("waiting", "Waiting"), ("sent", "Sent"), ("failed", "Failed")],
                        db_index=True,
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("next_attempt_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("error", models.TextField(blank=True, help_text="Why the last attempt failed.")),
            ],
            options={
                "verbose_name_plural": "deliveries",
            },
        ),
        migrations.CreateModel(
            name="FreezeCheck",
            fields=[
                (
                    "device",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="freeze_check",
                        serialize=False,
                        to="fleet.device",
                    ),
                ),
                ("time", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Handover",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("site", models.CharField(blank=True, help_text="Empty for all.", max_length=100)),
                ("line", models.CharField(blank=True, help_text="Empty for all.", max_length=100)),
                ("as_of", models.DateTimeField(help_text="When the signed report was made.")),
                (
                    "note",
                    models.TextField(
                        blank=True, validators=[django.core.validators.MaxLengthValidator(5000)]
                    ),
                ),
                ("signed_by", models.TextField(editable=False)),
                ("signed_at", models.DateTimeField(auto_now_add=True)),
            ],
            bases=(fleet.models.areas.ForArea, models.Model),
        ),
        migrations.CreateModel(
            name="PlannedStop",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("site", models.CharField(blank=True, help_text="Empty for all.", max_length=100)),
                ("line", models.CharField(blank=True, help_text="Empty for all.", max_length=100)),
                ("day", models.DateField(validators=[maintenance.models.planning.validate_year])),
            ],
            options={
                "ordering": ["day", "pk"],
            },
            bases=(fleet.models.areas.ForArea, models.Model),
        ),
        migrations.CreateModel(
            name="Receiver",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("email", "Email"),
                            ("chat", "Chat service"),
                            ("webhook", "Webhook"),
                        ],
                        default="email",
                        max_length=10,
                    ),
                ),
                (
                    "address",
                    models.CharField(
                        help_text="Email addresses with commas between, an Apprise URL such as slack://…, or a webhook's https:// URL.",
                        max_length=2000,
                    ),
                ),
                (
                    "secret",
                    models.TextField(
                        default=maintenance.models.notifications.new_secret,
                        editable=False,
                        help_text="Signs webhooks.",
                    ),
                ),
                ("site", models.CharField(blank=True, help_text="Empty for all.", max_length=100)),
                ("line", models.CharField(blank=True, help_text="Empty for all.", max_length=100)),
                (
                    "stops",
                    models.CharField(
                        choices=[
                            ("at_once", "At once"),
                            ("digest", "In the digest"),
                            ("never", "Never"),
                        ],
                        default="at_once",
                        max_length=10,
                    ),
                ),
                (
                    "reviews",
                    models.CharField(
                        choices=[
                            ("at_once", "At once"),
                            ("digest", "In the digest"),
                            ("never", "Never"),
                        ],
                        default="digest",
                        max_length=10,
                    ),
                ),
                (
                    "blind_spots",
                    models.CharField(
                        choices=[
                            ("at_once", "At once"),
                            ("digest", "In the digest"),
                            ("never", "Never"),
                        ],
                        default="at_once",
                        max_length=10,
                    ),
                ),
                (
                    "digest_minutes",
                    models.PositiveIntegerField(
                        default=60,
                        help_text="How long a digest gathers alerts.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                    ),
                ),
                (
                    "escalation_minutes",
                    models.PositiveIntegerField(
                        blank=True,
                        default=15,
                        help_text="Tell it of a stop that nobody has acknowledged for this long. Empty for never.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                    ),
                ),
                ("is_active", models.BooleanField(default=True, verbose_name="switched on")),
                ("leased_until", models.DateTimeField(editable=False, null=True)),
            ],
            options={
                "ordering": ["name"],
            },
            bases=(fleet.models.areas.ForArea, models.Model),
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                (
                    "device",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="usage",
                        serialize=False,
                        to="fleet.device",
                    ),
                ),
                (
                    "per_day",
                    models.FloatField(
                        help_text="In its age's unit. Null while it is idle.", null=True
                    ),
                ),
                (
                    "stale_at",
                    models.DateTimeField(
                        help_text="A reading of this time calls for a new measure."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Action",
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
                            ("tool_change", "Tool change"),
                            ("repair", "Repair"),
                            ("replacement", "Replacement"),
                            ("inspection", "Inspection"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "time",
                    models.DateTimeField(
                        db_index=True, validators=[maintenance.models.actions.validate_has_happened]
                    ),
                ),
                (
                    "note",
                    models.TextField(
                        blank=True, validators=[django.core.validators.MaxLengthValidator(5000)]
                    ),
                ),
                (
                    "finding",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("confirmed", "Fault confirmed"),
                            ("nothing_found", "Nothing found"),
                            ("sensor_fault", "Sensor fault"),
                        ],
                        max_length=15,
                    ),
                ),
                ("failure_mode", models.CharField(blank=True, max_length=100)),
                (
                    "downtime_hours",
                    models.DecimalField(
                        blank=True,
                        decimal_places=2,
                        max_digits=15,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0")),
                            django.core.validators.MaxValueValidator(Decimal("100000")),
                        ],
                    ),
                ),
                (
                    "cost",
                    models.DecimalField(
                        blank=True,
                        decimal_places=2,
                        max_digits=15,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0")),
                            django.core.validators.MaxValueValidator(Decimal("1000000000000")),
                        ],
                    ),
                ),
                ("logged_by", models.TextField(editable=False)),
                ("logged_at", models.DateTimeField(auto_now_add=True)),
                ("corrected_by", models.TextField(blank=True, editable=False)),
                ("corrected_at", models.DateTimeField(editable=False, null=True)),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="actions",
                        to="fleet.device",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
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
                        choices=[("health", "Health"), ("data", "Data")], max_length=10
                    ),
                ),
                (
                    "band",
                    models.CharField(
                        choices=[
                            ("clear", "Clear"),
                            ("unknown", "Unknown"),
                            ("review", "Review"),
                            ("stop", "Stop"),
                        ],
                        help_text="The worst so far.",
                        max_length=10,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("acknowledged", "Acknowledged"),
                            ("shelved", "Shelved"),
                            ("resolved", "Resolved"),
                        ],
                        default="open",
                        max_length=15,
                    ),
                ),
                (
                    "first_seen",
                    models.DateTimeField(help_text="When the first bad reading was measured."),
                ),
                (
                    "last_seen",
                    models.DateTimeField(help_text="When the latest bad reading was measured."),
                ),
                (
                    "evidence_time",
                    models.DateTimeField(help_text="Of the latest reading in the worst band."),
                ),
                (
                    "evidence",
                    models.JSONField(
                        help_text="A copy of that reading, its verdict and its model."
                    ),
                ),
                (
                    "expected_loss",
                    models.FloatField(
                        default=0, help_text="The evidence's risk × a failure's cost."
                    ),
                ),
                (
                    "cleared_at",
                    models.DateTimeField(help_text="Set while the condition is gone.", null=True),
                ),
                ("raised_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "announced_at",
                    models.DateTimeField(help_text="When it last called for attention.", null=True),
                ),
                ("owner", models.TextField(blank=True)),
                ("shelved_until", models.DateTimeField(null=True)),
                ("shelf_reason", models.TextField(blank=True)),
                ("acknowledged_by", models.TextField(blank=True)),
                ("acknowledged_at", models.DateTimeField(null=True)),
                ("resolved_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="fleet.device",
                    ),
                ),
                (
                    "resolved_by_action",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="resolved_alerts",
                        to="maintenance.action",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="action",
            name="alert",
            field=models.ForeignKey(
                editable=False,
                help_text="The health alert that the work answered.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="actions",
                to="maintenance.alert",
            ),
        ),
        migrations.CreateModel(
            name="AlertEvent",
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
                            ("raised", "Raised"),
                            ("worsened", "Worsened"),
                            ("cleared", "Cleared"),
                            ("returned", "Returned"),
                            ("escalated", "Escalated"),
                            ("acknowledged", "Acknowledged"),
                            ("assigned", "Assigned"),
                            ("commented", "Commented"),
                            ("shelved", "Shelved"),
                            ("unshelved", "Unshelved"),
                            ("resolved", "Resolved"),
                            ("reopened", "Reopened"),
                        ],
                        max_length=15,
                    ),
                ),
                ("time", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "actor",
                    models.TextField(blank=True, help_text="Empty where forgewatch itself acted."),
                ),
                ("note", models.TextField(blank=True)),
                ("evidence", models.JSONField(null=True)),
                (
                    "alert",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="maintenance.alert",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Breakdown",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reported_by", models.TextField(editable=False)),
                ("reported_at", models.DateTimeField(auto_now_add=True)),
                (
                    "event",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="breakdown",
                        to="fleet.lifeevent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "pace",
                    models.CharField(
                        choices=[
                            ("at_once", "At once"),
                            ("digest", "In the digest"),
                            ("never", "Never"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notices",
                        to="maintenance.delivery",
                    ),
                ),
                (
                    "event",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notices",
                        to="maintenance.alertevent",
                    ),
                ),
                (
                    "receiver",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notices",
                        to="maintenance.receiver",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="delivery",
            name="receiver",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="deliveries",
                to="maintenance.receiver",
            ),
        ),
        migrations.CreateModel(
            name="WorkOrder",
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
                            ("tool_change", "Tool change"),
                            ("repair", "Repair"),
                            ("replacement", "Replacement"),
                            ("inspection", "Inspection"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "note",
                    models.TextField(
                        blank=True, validators=[django.core.validators.MaxLengthValidator(5000)]
                    ),
                ),
                ("assignee", models.CharField(blank=True, max_length=100)),
                (
                    "due",
                    models.DateField(
                        blank=True,
                        null=True,
                        validators=[maintenance.models.planning.validate_year],
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("planned", "Planned"),
                            ("done", "Done"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="planned",
                        editable=False,
                        max_length=10,
                    ),
                ),
                ("planned_by", models.TextField(editable=False)),
                ("planned_at", models.DateTimeField(auto_now_add=True)),
                ("closed_by", models.TextField(blank=True, editable=False)),
                (
                    "action",
                    models.OneToOneField(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="work_order",
                        to="maintenance.action",
                    ),
                ),
                (
                    "alert",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="work_orders",
                        to="maintenance.alert",
                    ),
                ),
                (
                    "breakdown",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="work_orders",
                        to="maintenance.breakdown",
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="work_orders",
                        to="fleet.device",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(
                condition=models.Q(("cleared_at", None), ("kind", "data")),
                fields=["device"],
                name="ongoing_blind_spots",
            ),
        ),
        migrations.AddConstraint(
            model_name="alert",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "resolved"), _negated=True),
                fields=("device", "kind"),
                name="one_live_alert_per_kind",
            ),
        ),
    ]
