"""Decides who hears of what. It only writes rows, in the transaction that changes the alert."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, prefetch_related_objects
from django.utils import timezone

from fleet import bulk
from fleet.doorbell import Bell, ring
from maintenance.lifecycle import Event, record, step
from maintenance.models import Alert, AlertEvent, Notice, Pace, Receiver
from scoring.ml.findings import Band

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
        ring(Bell.NOTIFICATIONS)


def escalate() -> None:
    """Tell each receiver, once, of every stop that has stayed open for longer than it allows."""
    for receiver in Receiver.objects.filter(is_active=True):
        if not (minutes := receiver.escalation_minutes):
            continue
        told = receiver.notices.filter(
            event__alert=OuterRef("pk"),
            event__kind=Event.ESCALATED,
            event__time__gte=OuterRef("announced_at"),
        )
        ignored = Alert.objects.live().filter(
            ~Exists(told),
            state=Alert.State.OPEN,
            band=Band.STOP,
            device__in=receiver.area.devices(),
            announced_at__lte=timezone.now() - timedelta(minutes=minutes),
        )
        if not ignored.exists():
            continue
        with transaction.atomic():
            Receiver.objects.select_for_update(no_key=True).get(pk=receiver.pk)  # One sweep only.
            note = f"Nobody acknowledged it within {minutes} min, so {receiver} is told."
            events = record([step(a, Event.ESCALATED, note=note) for a in ignored.locked()])
            Notice.objects.bulk_create(
                Notice(receiver=receiver, event=event, pace=Pace.AT_ONCE) for event in events
            )
            ring(Bell.NOTIFICATIONS)
