"""What people do with alerts."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from fleet.db import bulk
from fleet.models import User
from fleet.text.local_time import clock
from fleet.validation.errors import ConflictError, InputError, quoted
from maintenance.alerts.lifecycle import Event, record, step
from maintenance.models import Action, Alert, AlertEvent
from scoring.models import severity

LONGEST_SHELF = timedelta(days=30)
MAX_ALERTS_AT_ONCE = 10_000
ALERTS_PER_TRANSACTION = 1_000  # On SQLite, gateways and the scorer wait while one is open.

# Changes a locked alert, and gives the event to record. Its details are checked when it is made.
Step = Callable[[Alert], AlertEvent]


def worst_first(alerts: QuerySet[Alert]) -> QuerySet[Alert]:
    """By band, then expected loss. Nothing that a person does moves a row."""
    alerts = alerts.select_related("device__machine_type", "device__state")
    return alerts.order_by(severity("band").desc(), "-expected_loss", "first_seen", "pk")


def acknowledge(actor: str, note: str = "") -> Step:
    def change(alert: Alert) -> AlertEvent:
        event = step(alert, Event.ACKNOWLEDGED, actor, note)
        alert.acknowledged_by, alert.acknowledged_at = actor, event.time
        alert.owner = alert.owner or actor
        return event

    return change


def assign(actor: str, owner: str = "") -> Step:
    if owner and not User.objects.filter(username=owner, is_active=True).exists():
        raise InputError(f"Nobody who may sign in is called {quoted(owner)}.")
    return _setting({"owner": owner}, Event.ASSIGNED, actor, f"To {owner or 'nobody'}.")


def comment(actor: str, note: str = "") -> Step:
    if not note:
        raise InputError("A comment needs a note.")
    return _setting({}, Event.COMMENTED, actor, note)


def shelve(actor: str, reason: str = "", until: datetime | None = None) -> Step:
    """Put an alert aside. It comes back at `until`, or as soon as it gets worse."""
    if not (reason and until):
        raise InputError("Shelving needs a reason and an end.")
    if not timedelta(0) < until - timezone.now() <= LONGEST_SHELF:
        raise InputError(f"A shelf must end within the next {LONGEST_SHELF.days} days.")
    shelf = {"shelved_until": until, "shelf_reason": reason}
    return _setting(shelf, Event.SHELVED, actor, f"Until {clock(until)}: {reason}")


def unshelve(actor: str) -> Step:
    """The time to acknowledge it starts afresh."""
    return _setting({"announced_at": timezone.now()}, Event.UNSHELVED, actor)


def resolve(actor: str, note: str = "", action: Action | None = None) -> Step:
    """Close an alert. If its cause is still there, the next bad reading raises another."""
    ending = {"resolved_at": timezone.now(), "resolved_by_action": action}
    return _setting(ending, Event.RESOLVED, actor, note)


# Each step, with what it takes besides the actor.
STEPS: dict[str, tuple[Callable[..., Step], tuple[str, ...]]] = {
    "acknowledge": (acknowledge, ("note",)),
    "assign": (assign, ("owner",)),
    "comment": (comment, ("note",)),
    "shelve": (shelve, ("reason", "until")),
    "unshelve": (unshelve, ()),
    "resolve": (resolve, ("note",)),
}


def named(name: str, actor: str, details: Mapping[str, object]) -> Step:
    make, takes = STEPS[name]
    return make(actor, **{key: details[key] for key in takes if key in details})


def take(change: Step, alert_id: int) -> None:
    if refused := take_on_all(change, [alert_id]):
        raise ConflictError(refused[alert_id])


def take_on_all(change: Step, alert_ids: Iterable[int]) -> dict[int, str]:
    """Gives the alerts that could not take the step, with why."""
    ids = sorted(set(alert_ids))
    refused = dict.fromkeys(ids, "This alert does not exist.")
    for start in range(0, len(ids), ALERTS_PER_TRANSACTION):
        alerts = Alert.objects.filter(
            pk__in=bulk.among(ids[start : start + ALERTS_PER_TRANSACTION])
        )
        with transaction.atomic():
            events = []
            for alert in alerts.locked():
                try:
                    events.append(change(alert))
                    del refused[alert.pk]
                except ConflictError as conflict:
                    refused[alert.pk] = str(conflict)
            record(events)
    return refused


def _setting(fields: Mapping[str, Any], kind: AlertEvent.Kind, actor: str, note: str = "") -> Step:
    def change(alert: Alert) -> AlertEvent:
        event = step(alert, kind, actor, note)
        for name, value in fields.items():
            setattr(alert, name, value)
        return event

    return change
