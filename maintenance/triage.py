"""What people do with an alert."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from fleet.errors import ConflictError, InputError, quoted
from fleet.models import User
from maintenance.days import clock
from maintenance.lifecycle import Event, move
from maintenance.models import Action, Alert
from scoring.models import severity

LONGEST_SHELF = timedelta(days=30)
MAX_ALERTS_AT_ONCE = 10_000
ALERTS_PER_TRANSACTION = 100  # On SQLite, gateways and the scorer wait while one is open.


def worst_first(alerts: QuerySet[Alert]) -> QuerySet[Alert]:
    """By band, then expected loss. Nothing that a person does moves a row."""
    alerts = alerts.select_related("device__machine_type", "device__state")
    return alerts.order_by(severity("band").desc(), "-expected_loss", "first_seen", "pk")


@transaction.atomic
def acknowledge(alert_id: int, actor: str, note: str = "") -> Alert:
    alert = _lock(alert_id)
    if alert.state != Alert.State.ACKNOWLEDGED:
        alert.acknowledged_by, alert.acknowledged_at = actor, timezone.now()
        alert.owner = alert.owner or actor
    return move(alert, Event.ACKNOWLEDGED, actor, note).alert


@transaction.atomic
def assign(alert_id: int, actor: str, owner: str = "") -> Alert:
    if owner and not User.objects.filter(username=owner, is_active=True).exists():
        raise InputError(f"Nobody who may sign in is called {quoted(owner)}.")
    alert = _lock(alert_id)
    alert.owner = owner
    return move(alert, Event.ASSIGNED, actor, f"To {owner or 'nobody'}.").alert


@transaction.atomic
def comment(alert_id: int, actor: str, note: str = "") -> Alert:
    if not note:
        raise InputError("A comment needs a note.")
    return move(_lock(alert_id), Event.COMMENTED, actor, note).alert


@transaction.atomic
def shelve(alert_id: int, actor: str, reason: str = "", until: datetime | None = None) -> Alert:
    """Put an alert aside. It comes back at `until`, or as soon as it gets worse."""
    if not (reason and until):
        raise InputError("Shelving needs a reason and an end.")
    if not timedelta(0) < until - timezone.now() <= LONGEST_SHELF:
        raise InputError(f"A shelf must end within the next {LONGEST_SHELF.days} days.")
    alert = _lock(alert_id)
    alert.shelved_until, alert.shelf_reason = until, reason
    note = f"Until {clock(until)}: {reason}"
    return move(alert, Event.SHELVED, actor, note).alert


@transaction.atomic
def unshelve(alert_id: int, actor: str) -> Alert:
    alert = _lock(alert_id)
    alert.announced_at = timezone.now()  # The time to acknowledge it starts afresh.
    return move(alert, Event.UNSHELVED, actor).alert


@transaction.atomic
def resolve(alert_id: int, actor: str, note: str = "", action: Action | None = None) -> Alert:
    """Close an alert. If its cause is still there, the next bad reading raises another."""
    alert = _lock(alert_id)
    alert.resolved_at, alert.resolved_by_action = timezone.now(), action
    return move(alert, Event.RESOLVED, actor, note).alert


# Each step, with what it takes besides the alert and the actor.
STEPS: dict[str, tuple[Callable[..., Alert], tuple[str, ...]]] = {
    "acknowledge": (acknowledge, ("note",)),
    "assign": (assign, ("owner",)),
    "comment": (comment, ("note",)),
    "shelve": (shelve, ("reason", "until")),
    "unshelve": (unshelve, ()),
    "resolve": (resolve, ("note",)),
}


def take_step(step: str, alert_id: int, actor: str, details: dict[str, object]) -> Alert:
    change, takes = STEPS[step]
    return change(alert_id, actor, **{name: details[name] for name in takes if name in details})


def take_step_on_all(
    step: str, alert_ids: Iterable[int], actor: str, details: dict[str, object]
) -> tuple[list[int], dict[int, str]]:
    """The alerts that took the step, and why each of the others could not."""
    done, refused = [], {}
    ids = sorted(set(alert_ids))
    for start in range(0, len(ids), ALERTS_PER_TRANSACTION):
        with transaction.atomic():
            for alert_id in ids[start : start + ALERTS_PER_TRANSACTION]:
                try:
                    done.append(take_step(step, alert_id, actor, details).pk)
                except ConflictError as conflict:
                    refused[alert_id] = str(conflict)
    return done, refused


def _lock(alert_id: int) -> Alert:
    if alert := Alert.objects.locked().filter(pk=alert_id).first():
        return alert
    raise ConflictError("This alert does not exist.")
