import logging

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from fleet.models import MachineType
from maintenance.alerts import triage
from maintenance.alerts.blind_spots import track_blind_spots
from maintenance.alerts.escalation import escalate
from maintenance.alerts.frozen import check_for_frozen_values
from maintenance.alerts.lifecycle import Event, record, step
from maintenance.models import Alert
from maintenance.notifications.routing import announce
from scoring.ml.core.findings import Band

logger = logging.getLogger(__name__)


def sweep(*, has_settled: bool = True) -> None:
    checks = [end_shelves, escalate, note_recoveries, check_for_frozen_values]
    if has_settled:
        checks += [track_blind_spots, close_seen_blind_spots]
    for check in checks:
        try:
            check()
        except Exception:  # One check's trouble must not keep the others from running.
            logger.exception("The check %s failed; it will be retried.", check.__name__)


def end_shelves() -> None:
    ended = Alert.objects.live().filter(shelved_until__lte=timezone.now())
    if ended.exists():
        with transaction.atomic():
            events = record(
                [step(a, Event.UNSHELVED, note="Its time is up.") for a in ended.locked()]
            )
            announce([event for event in events if not event.alert.cleared_at])


def note_recoveries() -> None:
    """A condition is gone only after a long run without a bad reading, so hovering cannot flap."""
    for machine_type in MachineType.objects.all():
        recovered = Alert.objects.live().filter(
            kind=Alert.Kind.HEALTH,
            cleared_at=None,
            device__machine_type=machine_type,
            device__state__band=Band.CLEAR,
            device__state__time__gte=F("last_seen") + machine_type.definition.late_after,
        )
        if recovered.exists():
            with transaction.atomic():
                alerts = list(recovered.select_related("device__state").locked())
                for alert in alerts:
                    alert.cleared_at = alert.device.state.time
                record(
                    [step(a, Event.CLEARED, note="Its readings are clear again.") for a in alerts]
                )


def close_seen_blind_spots() -> None:
    over = Alert.objects.live().filter(kind=Alert.Kind.DATA, cleared_at__isnull=False)
    seen = over.exclude(state=Alert.State.OPEN)
    if seen.exists():
        with transaction.atomic():
            close = triage.resolve(None, "It is over, and a person has seen it.")
            record(list(map(close, seen.locked())))
