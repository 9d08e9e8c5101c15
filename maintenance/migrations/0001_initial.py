import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("fleet", "0001_initial"),
    ]

    operations = [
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
                ("time", models.DateTimeField(db_index=True)),
                (
                    "note",
                    models.TextField(
                        blank=True, validators=[django.core.validators.MaxLengthValidator(5000)]
                    ),
                ),
                ("logged_by", models.TextField(editable=False)),
                ("logged_at", models.DateTimeField(auto_now_add=True)),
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
                ("acknowledged_by", models.TextField(blank=True)),
                ("acknowledged_at", models.DateTimeField(null=True)),
                ("resolved_at", models.DateTimeField(null=True)),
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
                            ("acknowledged", "Acknowledged"),
                            ("resolved", "Resolved"),
                        ],
                        max_length=15,
                    ),
                ),
                ("time", models.DateTimeField(default=django.utils.timezone.now)),
                ("actor", models.TextField(blank=True, help_text="Empty where the scorer acted.")),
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
        migrations.AddConstraint(
            model_name="alert",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "resolved"), _negated=True),
                fields=("device", "kind"),
                name="one_live_alert_per_kind",
            ),
        ),
    ]
