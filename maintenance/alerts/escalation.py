"""Tells receivers of stops that nobody has acknowledged."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from fleet.jobs.wake_workers import Task, wake
from fleet.models import Device
from maintenance.alerts.lifecycle import Event, record, step
from maintenance.models import Alert, Notice, Pace, Receiver
from scoring.ml.core.findings import Band


def escalate() -> None:
    """Tell each receiver, once, of every stop that has stayed open for longer than it allows."""
    for receiver in Receiver.objects.filter(is_active=True).select_related("site", "line"):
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
            device__in=Device.objects.within(receiver.area),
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
            wake(Task.NOTIFICATIONS)
