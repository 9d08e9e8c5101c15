"""Decides who hears of what. It only writes rows, in the transaction that changes the alert."""

from django.db.models import prefetch_related_objects
from django.utils import timezone

from fleet.db import bulk
from fleet.jobs.wake_workers import Task, wake
from fleet.models import Actor, Area, Device
from maintenance.models import Alert, AlertEvent, Notice, Pace, Receiver
from scoring.ml.core.findings import Band

PACE_FIELDS: dict[str, str] = {
    Band.STOP: "stops",
    Band.REVIEW: "reviews",
    Band.UNKNOWN: "blind_spots",
}


def announce(events: list[AlertEvent]) -> None:
    if not events:
        return
    alerts = [event.alert for event in events]
    told = Alert.objects.filter(pk__in=bulk.among([alert.pk for alert in alerts]))
    told.update(announced_at=timezone.now())
    prefetch_related_objects(alerts, "device__site", "device__line")
    notices = Notice.objects.bulk_create(
        Notice(receiver=receiver, event=event, pace=pace)
        for receiver in Receiver.objects.filter(is_active=True).select_related("site", "line")
        for event in events
        if (pace := getattr(receiver, PACE_FIELDS[event.alert.band])) != Pace.NEVER
        and receiver.area.covers(event.alert.device.area)
    )
    if notices:
        wake(Task.NOTIFICATIONS)


def receivers_without_machines(actor: Actor) -> list[Receiver]:
    """Those for a site or a line that has no machine, so that they can hear of nothing."""
    devices = Device.objects.visible_to(actor)
    active = Receiver.objects.visible_to(actor).filter(is_active=True)
    if not (narrowed := active.exclude(site=None, line=None).select_related("site", "line")):
        return []
    names = devices.order_by().values_list("site__name", "line__name").distinct()
    areas = [Area(site or "", line or "") for site, line in names]
    return [receiver for receiver in narrowed if not any(map(receiver.area.covers, areas))]
