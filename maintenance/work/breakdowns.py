"""Failures that people report. Training learns most from those that had no alert."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from fleet.db.locks import lock_devices
from fleet.models import Actor, Device, LifeEvent
from fleet.text.local_time import clock
from fleet.validation.errors import ConflictError
from maintenance.models import Action, Breakdown, WorkOrder
from maintenance.work import life_events, work_orders

SHOWN_WITH_A_BREAKDOWN = ["event__device__site", "event__device__line", "reported_by"]


@transaction.atomic
def report(device: Device, actor: Actor, time: datetime | None = None, mode: str = "") -> Breakdown:
    """Record the failure, and plan its repair unless one has been logged since."""
    lock_devices([device.pk])
    event = LifeEvent(device=device, kind=LifeEvent.Kind.FAILURE, time=time or timezone.now())
    event.mode = mode
    _save(event)
    breakdown = Breakdown.objects.create(event=event, reported_by=actor)
    life_events.review_findings(device)
    if not device.actions.filter(time__gte=event.time).exclude(kind=Action.Kind.INSPECTION):
        note = ": ".join(filter(None, ["Breakdown", mode]))
        due = timezone.localdate()
        work_orders.plan(
            device, actor, kind=Action.Kind.REPAIR, due=due, note=note, breakdown=breakdown
        )
    return breakdown


@transaction.atomic
def correct(
    breakdown: Breakdown, time: datetime | None = None, mode: str | None = None
) -> Breakdown:
    event = breakdown.event
    lock_devices([event.device_id])
    event.time, event.mode = time or event.time, event.mode if mode is None else mode
    _save(event)
    life_events.review_findings(event.device)
    return breakdown


@transaction.atomic
def withdraw(breakdown: Breakdown, actor: Actor | None) -> None:
    device = breakdown.event.device
    lock_devices([device.pk])
    for order in breakdown.work_orders.filter(state=WorkOrder.State.PLANNED):
        work_orders.cancel(order, actor)
    breakdown.event.delete()
    life_events.review_findings(device)


def twin_of(event: LifeEvent) -> LifeEvent | None:
    """Two reports within one cadence are of one failure, which must not count twice."""
    device = event.device
    cadence = device.machine_type.definition.cadence
    near = device.life_events.filter(
        kind=event.kind, time__gt=event.time - cadence, time__lt=event.time + cadence
    )
    return near.exclude(pk=event.pk).first()


def _save(event: LifeEvent) -> None:
    if twin := twin_of(event):
        when = clock(twin.time)
        raise ConflictError(f"A failure of {event.device} on {when} is on record already.")
    event.save()
