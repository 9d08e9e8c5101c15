"""Decides who hears of what. It only writes rows, in the transaction that changes the alert."""

from django.db.models import prefetch_related_objects
from django.utils import timezone

from fleet.db import bulk
from fleet.jobs.wake_workers import Task, wake
from maintenance.models import Alert, AlertEvent, Notice, Pace, Receiver
from scoring.ml.core.findings import Band

SETTINGS = [
    "name",
    "kind",
    "address",
    "site",
    "line",
    "stops",
    "reviews",
    "blind_spots",
    "digest_minutes",
    "escalation_minutes",
    "is_active",
]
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
    prefetch_related_objects(alerts, "device")
    notices = Notice.objects.bulk_create(
        Notice(receiver=receiver, event=event, pace=pace)
        for receiver in Receiver.objects.filter(is_active=True)
        for event in events
        if (pace := getattr(receiver, PACE_FIELDS[event.alert.band])) != Pace.NEVER
        and receiver.area.covers(event.alert.device)
    )
    if notices:
        wake(Task.NOTIFICATIONS)
