"""Logs maintenance, with what follows from it."""

from datetime import datetime

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from fleet.ingest.times import EARLIEST
from fleet.limits import MAX_CLOCK_LEAD
from fleet.models import Device, LifeEvent
from maintenance import triage
from maintenance.models import Action, Alert

LIFE_EVENTS: dict[str, LifeEvent.Kind] = {
    Action.Kind.TOOL_CHANGE: LifeEvent.Kind.RENEWAL,
    Action.Kind.REPLACEMENT: LifeEvent.Kind.RENEWAL,
    Action.Kind.REPAIR: LifeEvent.Kind.REPAIR,
}


def validate_has_happened(time: datetime) -> None:
    if time > timezone.now() + MAX_CLOCK_LEAD:
        raise ValidationError("This is in the future. Log work once it is done.")
    if time < EARLIEST:
        raise ValidationError("This is too long ago. Check the year.")


@transaction.atomic
def log_action(
    device: Device, kind: str, actor: str, time: datetime | None = None, note: str = ""
) -> Action:
    """All but an inspection resolve the health alert, unless a bad reading came after the work."""
    Device.objects.select_for_update(no_key=True).get(pk=device.pk)
    time = time or timezone.now()
    action = device.actions.create(kind=kind, time=time, note=note, logged_by=actor)
    if kind in LIFE_EVENTS:
        device.life_events.get_or_create(kind=LIFE_EVENTS[kind], time=time)
        mended = Alert.objects.live().filter(
            device=device, kind=Alert.Kind.HEALTH, last_seen__lte=time
        )
        for alert in mended.select_for_update():
            summary = ": ".join(filter(None, [action.get_kind_display(), note]))
            triage.resolve(alert.pk, actor, summary, action)
    return action
