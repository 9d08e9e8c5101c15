import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0006_derived_facts"),
        ("maintenance", "0006_event_subscriptions"),
    ]

    operations = [
        migrations.CreateModel(
            name="WeeklyUsage",
            fields=[
                (
                    "device",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="weekly_usage",
                        serialize=False,
                        to="fleet.device",
                    ),
                ),
                (
                    "hourly",
                    models.BinaryField(
                        help_text="The life used in each hour from Monday on, as little-endian float32.",
                        null=True,
                    ),
                ),
                (
                    "per_day",
                    models.FloatField(
                        help_text="Their mean. Both are null while it is idle.", null=True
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
        migrations.AddField(
            model_name="alert",
            name="closed_at",
            field=models.DateTimeField(help_text="When it was ended without work.", null=True),
        ),
        migrations.AddField(
            model_name="alert",
            name="last_arrived_at",
            field=models.DateTimeField(
                help_text="When that reading was judged. Earlier, if the gateway's clock is fast.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="workorder",
            name="breakdown_note",
            field=models.TextField(
                blank=True,
                editable=False,
                help_text="For a breakdown's repair: the note that it gave.",
            ),
        ),
        migrations.AddField(
            model_name="workorder",
            name="closed_as",
            field=models.CharField(
                blank=True,
                editable=False,
                help_text="The kind of work first logged for it.",
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="workorder",
            name="has_lapsed",
            field=models.BooleanField(
                default=False, editable=False, help_text="Cancelled by events, and not by a person."
            ),
        ),
        migrations.AlterField(
            model_name="alertevent",
            name="kind",
            field=models.CharField(
                choices=[
                    ("raised", "Raised"),
                    ("worsened", "Worsened"),
                    ("cleared", "Cleared"),
                    ("returned", "Returned"),
                    ("doubted", "Doubted"),
                    ("escalated", "Escalated"),
                    ("acknowledged", "Acknowledged"),
                    ("assigned", "Assigned"),
                    ("reassigned", "Reassigned"),
                    ("commented", "Commented"),
                    ("shelved", "Shelved"),
                    ("unshelved", "Unshelved"),
                    ("resolved", "Resolved"),
                    ("reopened", "Reopened"),
                ],
                max_length=15,
            ),
        ),
    ]
