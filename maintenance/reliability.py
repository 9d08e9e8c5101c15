"""How the machines and their alerts did over a period. docs/planning.md defines each figure."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from statistics import fmean, median
from typing import Any

from django.db.models import Exists, Min, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from fleet.definitions import Definition
from fleet.models import Device, LifeEvent, MachineType, Reading
from fleet.models.areas import Area
from maintenance.days import midnight
from maintenance.life_events import LONGEST_REPAIR
from maintenance.lifecycle import Event
from maintenance.models import Action, Alert

HOUR = timedelta(hours=1)
USUAL_DAYS = 30
FALSE_FINDINGS = [Action.Finding.NOTHING_FOUND, Action.Finding.SENSOR_FAULT]


@dataclass
class Record:
    """One machine's period, or the sum of several."""

    name: str = ""
    device_id: int | None = None
    counts: Counter[str] = field(default_factory=Counter)
    sums: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    hours: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, other: "Record") -> None:
        self.counts.update(other.counts)
        for name, value in other.sums.items():
            self.sums[name] += value
        for name, values in other.hours.items():
            self.hours[name] += values

    @property
    def failures(self) -> int:
        return sum(self.counts[name] for name in ("caught", "missed", "unwatched"))

    @property
    def figures(self) -> dict[str, Any]:
        failures = self.failures
        running = max(self.sums["observed"] - self.sums["downtime"], 0)
        warning, waits, repairs = (self.hours[name] for name in ("warning", "waiting", "repair"))
        counted = "caught", "missed", "unwatched", "averted", "alerts", "false_alerts", "unjudged"
        return {
            "failures": failures,
            **{name: self.counts[name] for name in counted},
            "warning_hours": round(median(warning), 2) if warning else None,
            "minutes_to_acknowledge": round(60 * median(waits), 1) if waits else None,
            "mtbf_hours": round(running / failures, 1) if failures and running else None,
            "mttr_hours": round(fmean(repairs), 2) if repairs else None,
            "downtime_hours": round(self.sums["downtime"], 2),
            "avoided_cost": round(self.sums["avoided"], 2),
            "work_cost": round(self.sums["spent"], 2),
            "savings": round(self.sums["avoided"] - self.sums["spent"], 2),
        }


@dataclass
class Report:
    start: date
    end: date
    total: Record
    machines: list[Record]  # Worst first, and only those with something to report.
    types: list[Definition]  # Their costs are the assumptions behind the savings.


def report(area: Area, start: date | None = None, end: date | None = None) -> Report:
    """Both days count. Left out, they give the last 30."""
    end = end or max(timezone.localdate(), start or date.min)
    start = start or end - timedelta(days=USUAL_DAYS - 1)
    tally = _Tally(area.devices(), midnight(start), midnight(end + timedelta(days=1)))
    total = Record()
    for record in tally.records.values():
        total.add(record)
    machines = [r for r in tally.records.values() if r.counts or r.sums["downtime"]]
    machines.sort(key=lambda r: (r.failures, r.sums["downtime"], r.counts["alerts"]), reverse=True)
    return Report(
        start, end, total, machines, list({d.key: d for d in tally.types.values()}.values())
    )


def warning_reach(definition: Definition) -> timedelta:
    """How long after its last bad reading an alert still counts as warning of a failure."""
    return max(definition.horizon or timedelta(0), definition.late_after)


class _Tally:
    def __init__(self, devices: QuerySet[Device], start: datetime, end: datetime) -> None:
        self.start, self.end = start, end
        self.records: dict[int, Record] = {}
        self.types: dict[int, Definition] = {}
        self._count_hours(devices)
        scope = Q(device__in=devices, device__lte=max(self.records, default=0))
        self._count_failures(scope)
        self._count_alerts(scope)
        self._count_work(scope)

    def _during(self, field: str) -> Q:
        return Q(**{f"{field}__gte": self.start, f"{field}__lt": self.end})

    def _count_hours(self, devices: QuerySet[Device]) -> None:
        oldest = Reading.objects.filter(device=OuterRef("pk")).order_by("time").values("time")[:1]
        rows = devices.values_list(
            "pk",
            "name",
            "machine_type",
            Coalesce(Subquery(oldest), "added_at"),
            "newest_reading_time",
        )
        types = MachineType.objects.in_bulk()
        for pk, name, type_id, since, newest in rows:
            record = self.records[pk] = Record(name, pk)
            self.types[pk] = types[type_id].definition
            first, last = max(self.start, since), min(self.end, newest or timezone.now())
            record.sums["observed"] = max((last - first) / HOUR, 0)

    def _count_failures(self, scope: Q) -> None:
        failures = LifeEvent.objects.filter(
            scope, self._during("time"), kind=LifeEvent.Kind.FAILURE
        )
        failed = Q(device__in=failures.values("device"))
        health = Alert.objects.filter(failed, kind=Alert.Kind.HEALTH, first_seen__lt=self.end)
        alerts = _by_device(
            health.values_list("device", "first_seen", "last_seen", "resolved_by_action__time")
        )
        done = Action.objects.filter(failed, time__range=(self.start, self.end + LONGEST_REPAIR))
        done = done.exclude(kind=Action.Kind.INSPECTION).order_by("time")
        fixes = _by_device(done.values_list("device", "time", "downtime_hours"))
        repaired = set()
        for pk, time, reported, added, heard in failures.order_by("time").values_list(
            "device", "time", "breakdown", "device__added_at", "device__gateway_seen_at"
        ):
            record, reach = self.records[pk], warning_reach(self.types[pk])
            warned = [
                first
                for first, last, mended in alerts[pk]
                if first <= time <= min(last + reach, mended or time)
            ]
            if warned:
                record.counts["caught"] += 1
                record.hours["warning"].append((time - min(warned)) / HOUR)
            else:
                is_watched = reported or (heard and time >= added - reach)
                record.counts["missed" if is_watched else "unwatched"] += 1

            fix = next((fix for fix in fixes[pk] if time <= fix[0] <= time + LONGEST_REPAIR), None)
            if fix and (pk, fix) not in repaired:
                repaired.add((pk, fix))
                hours = (fix[0] - time) / HOUR if fix[1] is None else float(fix[1])
                record.hours["repair"].append(hours)

    def _count_alerts(self, scope: Q) -> None:
        work = Action.objects.filter(alert=OuterRef("pk")).exclude(finding="")
        alerts = Alert.objects.filter(
            scope, self._during("first_seen"), kind=Alert.Kind.HEALTH
        ).annotate(
            seen=Min("events__time", filter=Q(events__kind=Event.ACKNOWLEDGED)),
            is_judged=Exists(work),
            is_true=Exists(work.exclude(finding__in=FALSE_FINDINGS)),
        )
        for pk, raised, seen, is_judged, is_true in alerts.values_list(
            "device", "raised_at", "seen", "is_judged", "is_true"
        ):
            record = self.records[pk]
            record.counts.update(
                alerts=1, false_alerts=is_judged and not is_true, unjudged=not is_judged
            )
            if seen:
                record.hours["waiting"].append((seen - raised) / HOUR)

    def _count_work(self, scope: Q) -> None:
        """Only work that an alert led to counts towards the savings, for or against."""
        averted = LifeEvent.objects.filter(
            device=OuterRef("device"), time=OuterRef("time"), kind=LifeEvent.Kind.AVERTED
        )
        actions = Action.objects.filter(scope, self._during("time")).annotate(
            averted=Exists(averted)
        )
        credited = set()
        figures = "device_id", "alert_id", "downtime_hours", "cost", "averted"
        for action in actions.values_list(*figures, named=True):
            record, costs = self.records[action.device_id], self.types[action.device_id].costs
            record.sums["downtime"] += float(action.downtime_hours or 0)
            if action.alert_id:
                record.sums["spent"] += (
                    costs.intervention if action.cost is None else float(action.cost)
                )
                if action.averted and action.alert_id not in credited:
                    credited.add(action.alert_id)
                    record.counts["averted"] += 1
                    record.sums["avoided"] += costs.efficacy * costs.failure


def _by_device(rows: Iterable[tuple[Any, ...]]) -> dict[int, list[tuple[Any, ...]]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row[0]].append(row[1:])
    return grouped
