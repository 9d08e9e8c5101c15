from datetime import time
from decimal import Decimal
from typing import Any

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models
from django.db.models import Exists, OuterRef
from django.utils import timezone


def give_events_their_sources(apps: Any, editor: Any) -> None:
    """An event that no breakdown, reading or action stands behind was entered directly."""

    def rows(model: str) -> Any:
        return apps.get_model(model).objects.using(editor.connection.alias)

    events, records = rows("fleet.LifeEvent"), rows("fleet.FailureRecord")
    alike = {"device": OuterRef("device"), "time": OuterRef("time")}
    failures = events.filter(kind="failure")
    flagged = failures.filter(Exists(rows("fleet.Reading").filter(**alike)), breakdown=None)
    records.bulk_create(
        records.model(device_id=event.device_id, source="flag", time=event.time, mode=event.mode)
        for event in flagged
    )
    flagged.update(is_derived=True)
    failures.exclude(breakdown=None).update(is_derived=True, is_reported=True)
    done = rows("maintenance.Action").filter(**alike)
    events.exclude(kind="failure").filter(Exists(done)).update(is_derived=True)

    for breakdown in rows("maintenance.Breakdown").select_related("event"):
        event = breakdown.event
        is_imported = not rows("maintenance.WorkOrder").filter(breakdown=breakdown).exists()
        breakdown.record = records.create(
            device_id=event.device_id,
            source="order" if is_imported else "report",
            time=event.time,
            is_date_only=is_imported and timezone.localtime(event.time).time() == time.min,
            mode=event.mode,
        )
        breakdown.save(update_fields=["record"])
    if editor.connection.vendor == "postgresql":  # It alters no table that has checks pending.
        editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0005_failure_records"),
        ("maintenance", "0003_places"),
    ]

    operations = [
        migrations.AddField(
            model_name="action",
            name="external_id",
            field=models.CharField(
                blank=True,
                help_text="What the plant's maintenance system calls it.",
                max_length=100,
                verbose_name="order number",
            ),
        ),
        migrations.AddField(
            model_name="breakdown",
            name="cost",
            field=models.DecimalField(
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
        migrations.AddField(
            model_name="breakdown",
            name="downtime_hours",
            field=models.DecimalField(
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
        migrations.AddField(
            model_name="breakdown",
            name="external_id",
            field=models.CharField(
                blank=True,
                help_text="What the plant's maintenance system calls it.",
                max_length=100,
                verbose_name="order number",
            ),
        ),
        migrations.AddField(
            model_name="breakdown",
            name="note",
            field=models.TextField(
                blank=True, validators=[django.core.validators.MaxLengthValidator(5000)]
            ),
        ),
        migrations.AddField(
            model_name="breakdown",
            name="record",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="breakdown",
                to="fleet.failurerecord",
            ),
        ),
        migrations.AddField(
            model_name="workorder",
            name="external_id",
            field=models.CharField(
                blank=True,
                help_text="What the plant's maintenance system calls it.",
                max_length=100,
                verbose_name="order number",
            ),
        ),
        migrations.AddField(
            model_name="workorder",
            name="link",
            field=models.URLField(
                blank=True,
                help_text="Its page in the plant's maintenance system.",
                max_length=2000,
                validators=[django.core.validators.URLValidator(["http", "https"])],
            ),
        ),
        migrations.AddConstraint(
            model_name="workorder",
            constraint=models.UniqueConstraint(
                condition=models.Q(("external_id", ""), _negated=True),
                fields=("external_id",),
                name="one_order_an_id",
            ),
        ),
        migrations.RunPython(give_events_their_sources),
        migrations.RemoveField(model_name="breakdown", name="event"),
        migrations.AlterField(
            model_name="breakdown",
            name="record",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="breakdown",
                to="fleet.failurerecord",
            ),
        ),
    ]
