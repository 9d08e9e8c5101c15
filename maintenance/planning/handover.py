"""What the incoming shift lead must know: all that has changed since the last signature."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from fleet.assets import places
from fleet.models import Actor, Area, Device
from fleet.models.places import place_key
from fleet.validation.errors import InputError
from maintenance.alerts import triage
from maintenance.alerts.lifecycle import Event
from maintenance.models import Alert, AlertEvent, Breakdown, Handover, WorkOrder
from maintenance.work import work_orders
from maintenance.work.breakdowns import SHOWN_WITH_A_BREAKDOWN

SHIFT = timedelta(hours=12)  # The longest usual one.
SECTIONS = {
    "new": "New",
    "worse": "Worse",
    "cleared_unseen": "Cleared, but nobody has seen it",
    "shelves_ending": "Shelves that end this shift",
    "carried_over": "Carried over",
}


@dataclass
class Briefing:
    as_of: datetime
    since: datetime
    previous: Handover | None
    alerts: dict[str, list[Alert]]  # By the keys of SECTIONS. An alert is in one at most.
    breakdowns: QuerySet[Breakdown]
    work: QuerySet[WorkOrder]


def briefing(area: Area, actor: Actor) -> Briefing:
    with suppress(InputError):  # A signature for a line is stored with the line's site.
        site, _ = places.find(area, actor)
        area = area._replace(site=str(site or ""))
    now, devices = timezone.now(), Device.objects.visible_to(actor).within(area)
    covering = Handover.objects.visible_to(actor).filter(
        Q(site=None) | Q(site__key=place_key(area.site)),
        Q(line=None) | Q(line__key=place_key(area.line)),
    )
    previous = covering.order_by("as_of").last()
    since = previous.as_of if previous else now - SHIFT

    turns = AlertEvent.objects.filter(
        alert=OuterRef("pk"), kind__in=[Event.WORSENED, Event.RETURNED], time__gt=since
    )
    live = Alert.objects.live().filter(device__in=devices)
    worse = set(live.filter(Exists(turns)).values_list("pk", flat=True))
    alerts: dict[str, list[Alert]] = {name: [] for name in SECTIONS}
    for alert in triage.worst_first(live):
        if section := _section(alert, since, now, is_worse=alert.pk in worse):
            alerts[section].append(alert)

    breakdowns = Breakdown.objects.filter(record__device__in=devices, reported_at__gt=since)
    return Briefing(
        now,
        since,
        previous,
        alerts,
        breakdowns.select_related(*SHOWN_WITH_A_BREAKDOWN).order_by("record__time"),
        work_orders.backlog(actor).filter(device__in=devices),
    )


def sign(area: Area, actor: Actor, as_of: datetime | None = None, note: str = "") -> Handover:
    """`as_of` is the briefing's, so what happened while it was read is news in the next one."""
    now = timezone.now()
    site, line = places.find(area, actor)
    return Handover.objects.create(
        site=site, line=line, as_of=min(as_of or now, now), note=note, signed_by=actor
    )


def _section(alert: Alert, since: datetime, now: datetime, *, is_worse: bool) -> str | None:
    if alert.cleared_at and alert.state == Alert.State.OPEN:
        return "cleared_unseen"
    if alert.shelved_until and alert.shelved_until <= now + SHIFT:
        return "shelves_ending"
    if alert.raised_at > since:
        return "new"
    if is_worse:
        return "worse"
    return None if alert.state == Alert.State.SHELVED else "carried_over"
