"""A part of the plant over some days: its totals, and its worst machines."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.db.models import Aggregate, Count, FloatField, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from fleet.db import bulk
from fleet.definitions import Definition
from fleet.models import Actor, Area, Device
from fleet.text.local_time import midnight
from maintenance.reliability.counting import Period, PeriodCounts
from maintenance.reliability.figures import Tally

USUAL_DAYS = 30


@dataclass
class Report:
    start: date
    end: date
    total: Tally
    machines: list[Tally]  # Worst first.
    types: list[Definition]  # Their costs are the assumptions behind the savings.


def report(
    area: Area, actor: Actor, start: date | None, end: date | None, worst: int | None
) -> Report:
    """Both days count. Left out, they give the last 30.

    `worst` is how many machines to list, of those with something to report. None lists every one.
    """
    end = end or max(timezone.localdate(), start or date.min)
    start = start or end - timedelta(days=USUAL_DAYS - 1)
    period = Period(midnight(start), midnight(end + timedelta(days=1)), actor)
    by_type, total = PeriodCounts(period, "machine_type", **area.lookups), Tally("All machines")
    for tally in by_type.tallies.values():
        total.add(tally)
    names = _worst_first(area, period, worst)
    tallies = PeriodCounts(period, "pk", pk__in=bulk.among(names)).tallies
    for pk, name in names.items():
        tallies[pk].name, tallies[pk].device_id = name, pk
    types = [by_type.types[pk] for pk in sorted(by_type.tallies)]
    # The database's ranking knows nothing of a breakdown's own downtime.
    machines = sorted(
        (tallies[pk] for pk in names), key=lambda each: (-each.failures, -each.sums["downtime"])
    )
    return Report(start, end, total, machines, types)


def _worst_first(area: Area, period: Period, count: int | None) -> dict[int, str]:
    """Names by id."""

    def of_device(rows: QuerySet[Any], total: Aggregate) -> Coalesce:
        own = rows.filter(device=OuterRef("pk")).values("device").annotate(total=total)
        return Coalesce(Subquery(own.values("total")), 0, output_field=total.output_field)

    devices: QuerySet[Any] = Device.objects.visible_to(period.actor).within(area)
    failed = devices.filter(pk__in=period.failures().values("device"))
    if count and failed.count() >= count:  # Then no other can be among the worst.
        devices = failed
    ranked = devices.alias(
        failures=of_device(period.failures(), Count("pk")),
        downtime=of_device(period.actions(), Sum("downtime_hours", output_field=FloatField())),
        raised=of_device(period.alerts(), Count("pk")),
    )
    if count:
        ranked = ranked.filter(Q(failures__gt=0) | Q(raised__gt=0) | Q(downtime__gt=0))
    worst = ranked.order_by("-failures", "-downtime", "-raised", "name")
    return dict(worst.values_list("pk", "name")[:count])
