"""Keeps the life events that training reads in step with the work that was logged."""

from datetime import timedelta
from operator import attrgetter
from typing import Any

from django.db.models import Q

from fleet.models import Device, LifeEvent
from maintenance.models import Action

OF_KIND: dict[str, LifeEvent.Kind] = {
    Action.Kind.TOOL_CHANGE: LifeEvent.Kind.RENEWAL,
    Action.Kind.REPLACEMENT: LifeEvent.Kind.RENEWAL,
    Action.Kind.REPAIR: LifeEvent.Kind.REPAIR,
}
LONGEST_REPAIR = timedelta(days=30)  # Work later than this is not taken to answer a failure.


def record(*actions: Action) -> None:
    fixes = (action for action in actions if action.is_fix)
    LifeEvent.objects.bulk_create(
        (
            LifeEvent(device_id=a.device_id, kind=OF_KIND[a.kind], time=a.time, is_derived=True)
            for a in fixes
        ),
        ignore_conflicts=True,
    )
    for action in sorted(actions, key=attrgetter("time")):
        if action.finding == Action.Finding.CONFIRMED:
            _record_finding(action)


def withdraw(action: Action) -> None:
    """Remove an action's events, but for those that other work at the same time stands behind."""
    events = action.device.life_events.filter(time=action.time)
    if action.is_fix:
        events.filter(kind=OF_KIND[action.kind]).delete()
    if action.finding == Action.Finding.CONFIRMED:
        events.filter(kind=LifeEvent.Kind.AVERTED).delete()
    record(*action.device.actions.filter(time=action.time).exclude(pk=action.pk))


def review_findings(device: Device) -> None:
    """For when a device's past has changed, and with it what each finding averted."""
    for action in device.actions.filter(finding=Action.Finding.CONFIRMED).order_by("time"):
        _record_finding(action)


def _record_finding(action: Action) -> None:
    """A fault is averted once, and not at all if the machine had already failed of it."""
    events = action.device.life_events
    averted: dict[str, Any] = {"kind": LifeEvent.Kind.AVERTED, "time": action.time}
    before = events.filter(time__range=(action.time - LONGEST_REPAIR, action.time))
    mended = before.filter(kind__in=OF_KIND.values(), time__lt=action.time).order_by("time").last()
    unmended = before.filter(time__gt=mended.time) if mended else before
    faults = unmended.filter(kind__in=[LifeEvent.Kind.FAILURE, LifeEvent.Kind.AVERTED])
    if action.failure_mode:
        # A machine may report a fault of another mode and run on. People report those that stop it.
        just_before = action.time - action.device.machine_type.definition.late_after
        faults = faults.filter(
            Q(mode="")
            | Q(mode__iexact=action.failure_mode)
            | Q(is_reported=True)
            | Q(time__gte=just_before)
        )
    if faults.exclude(**averted).exists():
        events.filter(**averted).delete()
    else:
        events.update_or_create(
            **averted, defaults={"mode": action.failure_mode, "is_derived": True}
        )
