"""What people do with an alert."""

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from fleet.errors import ConflictError
from maintenance.models import Action, Alert, AlertEvent
from scoring.models import severity


def queue() -> QuerySet[Alert]:
    """Live alerts, worst first. Nothing that a repeat or an acknowledgement changes moves a row."""
    alerts = Alert.objects.live().select_related("device__machine_type", "device__state")
    return alerts.order_by(severity("band").desc(), F("first_seen").asc(), "pk")


@transaction.atomic
def acknowledge(alert_id: int, actor: str) -> Alert:
    alert = _lock_live(alert_id)
    if alert.state == Alert.State.ACKNOWLEDGED:
        raise ConflictError(f"{alert.acknowledged_by} acknowledged this alert first.")
    alert.state = Alert.State.ACKNOWLEDGED
    alert.acknowledged_by, alert.acknowledged_at = actor, timezone.now()
    alert.save()
    alert.events.create(kind=AlertEvent.Kind.ACKNOWLEDGED, actor=actor)
    return alert


@transaction.atomic
def resolve(alert_id: int, actor: str, note: str = "", action: Action | None = None) -> Alert:
    """Close an alert. If its cause is still there, the next reading raises another."""
    alert = _lock_live(alert_id)
    alert.state = Alert.State.RESOLVED
    alert.resolved_at, alert.resolved_by_action = timezone.now(), action
    alert.save()
    alert.events.create(kind=AlertEvent.Kind.RESOLVED, actor=actor, note=note)
    return alert


def _lock_live(alert_id: int) -> Alert:
    alert = Alert.objects.select_for_update().get(pk=alert_id)
    if alert.state == Alert.State.RESOLVED:
        closer = alert.events.filter(kind=AlertEvent.Kind.RESOLVED).latest("pk").actor
        raise ConflictError(f"{closer} has already resolved this alert.")
    return alert
