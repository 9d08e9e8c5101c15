from typing import Any

from django.db import migrations
from django.db.models import F, Min


def note_facts(apps: Any, editor: Any) -> None:
    """States are derived from now on, so what people decided has to be on record."""
    alerts, orders, devices = (
        apps.get_model(model).objects.using(editor.connection.alias)
        for model in ("maintenance.Alert", "maintenance.WorkOrder", "fleet.Device")
    )
    away = devices.exclude(service="in_service")
    away.update(left_service_at=F("service_changed_at"))
    closed = alerts.filter(state="resolved", resolved_by_action=None)
    left_unmended = closed.filter(
        kind="health", device__in=away, resolved_at__gte=F("device__service_changed_at")
    )
    closed.exclude(pk__in=left_unmended).update(closed_at=F("resolved_at"))

    orders.filter(action__kind="inspection", action__corrected_at=None).update(
        closed_as="inspection"
    )
    for order in orders.exclude(breakdown=None):
        note = ": ".join(filter(None, ["Breakdown", order.breakdown.record.mode]))
        orders.filter(pk=order.pk).update(breakdown_note=note)
    orders.filter(state="planned", device__service="retired").update(
        state="cancelled", has_lapsed=True
    )
    mended = orders.filter(
        state="planned",
        device__actions__time__gte=F("breakdown__record__time"),
        device__actions__kind__in=["tool_change", "repair", "replacement"],
    )
    mended.update(state="done")
    waiting = orders.filter(state="planned").exclude(breakdown=None).values_list("device")
    for pk, time in waiting.annotate(Min("breakdown__record__time")):
        devices.filter(pk=pk).update(broken_down_at=time)


class Migration(migrations.Migration):
    dependencies = [("maintenance", "0007_derived_facts")]

    operations = [migrations.RunPython(note_facts)]
