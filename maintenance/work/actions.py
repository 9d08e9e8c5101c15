"""Logs and corrects maintenance, with what follows from it."""

from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db import transaction
from django.utils import timezone

from fleet.db import bulk
from fleet.db.locks import lock_devices
from fleet.models import Actor, Device
from fleet.validation.errors import ConflictError
from maintenance.alerts import triage
from maintenance.alerts.lifecycle import Event, move, record
from maintenance.models import Action, Alert, WorkOrder
from maintenance.notifications.routing import announce
from maintenance.work import life_events

DETAILS = ["kind", "time", "finding", "failure_mode", "downtime_hours", "cost", "note"]


def log_action(
    device: Device,
    kind: str,
    actor: Actor | None,
    time: datetime | None = None,
    note: str = "",
    **details: Any,
) -> Action:
    action = Action(device=device, kind=kind, time=time or timezone.now(), note=note, **details)
    log_actions([action], actor)
    return action


@transaction.atomic
def log_actions(actions: list[Action], actor: Actor | None) -> None:
    """All but an inspection resolve the health alert, unless a bad reading came after the work."""
    devices = lock_devices(action.device_id for action in actions)
    for action in actions:
        action.logged_by = actor
    Action.objects.bulk_create(actions)
    life_events.record(*actions)
    health = Alert.objects.filter(device__in=bulk.among(devices), kind=Alert.Kind.HEALTH)
    alerted = set(health.values_list("device", flat=True).distinct())
    for action in sorted(actions, key=attrgetter("time")):
        if action.device_id in alerted:
            if not action.alert and (alert := _alert_at(action.device, action.time)):
                action.alert = alert
                action.save(update_fields=["alert"])
            _resolve_mended(action, actor)


@transaction.atomic
def correct_action(action: Action, actor: Actor | None, **details: Any) -> Action:
    """Its life events move with it, and an alert that it no longer mends opens again."""
    action = _lock(action)
    life_events.withdraw(action)
    time_before = action.time
    for name, value in details.items():
        setattr(action, name, value)
    action.time = action.time or time_before
    if action.time != time_before and not hasattr(action, "work_order"):
        action.alert = _alert_at(action.device, action.time)
    action.corrected_by, action.corrected_at = actor, timezone.now()
    action.save()
    life_events.record(action)
    life_events.review_findings(action.device)
    for alert in action.resolved_alerts.locked():
        if not action.is_fix or alert.last_seen > action.time:
            _reopen(alert, action, actor, "The work that resolved it was corrected.")
    _resolve_mended(action, actor)
    return action


@transaction.atomic
def withdraw_action(action: Action, actor: Actor | None) -> None:
    """Undo an action that was logged by mistake."""
    action = _lock(action)
    life_events.withdraw(action)
    for alert in action.resolved_alerts.locked():
        _reopen(alert, action, actor, "The work that resolved it was withdrawn.")
    orders = WorkOrder.objects.filter(action=action)
    orders.update(state=WorkOrder.State.PLANNED, closed_by=None)
    action.delete()
    life_events.review_findings(action.device)


def _lock(action: Action) -> Action:
    lock_devices([action.device_id])
    if fresh := Action.objects.filter(pk=action.pk).first():
        return fresh
    raise ConflictError("This work has been withdrawn.")


def _alert_at(device: Device, time: datetime) -> Alert | None:
    standing = device.alerts.filter(kind=Alert.Kind.HEALTH, first_seen__lte=time)
    standing = standing.exclude(resolved_at__lt=time).exclude(resolved_by_action__time__lt=time)
    return standing.order_by("first_seen").last()


def _resolve_mended(action: Action, actor: Actor | None) -> None:
    if action.is_fix:
        health = Alert.objects.live().filter(device=action.device_id, kind=Alert.Kind.HEALTH)
        summary = ": ".join(filter(None, [action.get_kind_display(), action.note]))
        mended = health.filter(last_seen__lte=action.time).locked()
        record(list(map(triage.resolve(actor, summary, action), mended)))


def _reopen(alert: Alert, action: Action, actor: Actor | None, why: str) -> None:
    """Only if nothing has overtaken it: a newer alert, other work, or the end of its service."""
    device = action.device
    fixes = device.actions.exclude(kind=Action.Kind.INSPECTION).exclude(pk=action.pk)
    alert.resolved_by_action = fixes.filter(time__gte=alert.last_seen).order_by("time").first()
    if (
        alert.resolved_by_action
        or device.alerts.filter(kind=alert.kind, pk__gt=alert.pk).exists()
        or device.service != Device.Service.IN_SERVICE
    ):
        move(alert, Event.COMMENTED, actor, why)
    else:
        alert.resolved_at = None
        announce([move(alert, Event.REOPENED, actor, why)])
