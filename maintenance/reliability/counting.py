"""Counts a period. The database adds up all but the failures, so a large fleet stays quick."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import groupby, zip_longest
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Count, Exists, F, Min, OuterRef, Q, QuerySet, Sum, Value
from django.db.models.functions import Greatest, Least

from fleet.assets.failures import LONGEST_DAY, is_same_failure, precision
from fleet.db.functions import EpochDays
from fleet.models import Actor, Device, FailureRecord, LifeEvent, MachineType
from maintenance.alerts.lifecycle import Event
from maintenance.models import Action, Alert, AlertEvent
from maintenance.reliability.figures import Tally
from maintenance.work.life_events import LONGEST_REPAIR

HOUR = timedelta(hours=1)
FALSE_FINDINGS = [Action.Finding.NOTHING_FOUND, Action.Finding.SENSOR_FAULT]

Rows = dict[int, list[tuple[Any, ...]]]  # By device.


class Period(NamedTuple):
    """What an actor sees of some time."""

    start: datetime
    end: datetime  # Not included.
    actor: Actor

    def failures(self) -> QuerySet[LifeEvent]:
        return LifeEvent.objects.visible_to(self.actor).filter(
            self.holds("time"), kind=LifeEvent.Kind.FAILURE
        )

    def alerts(self) -> QuerySet[Alert]:
        return Alert.objects.visible_to(self.actor).filter(
            self.holds("first_seen"), kind=Alert.Kind.HEALTH
        )

    def actions(self) -> QuerySet[Action]:
        return Action.objects.visible_to(self.actor).filter(self.holds("time"))

    def holds(self, field: str) -> Q:
        return Q(**{f"{field}__gte": self.start, f"{field}__lt": self.end})


class PeriodCounts:
    """`tallies` has one for each value of `by`: a device's `pk`, or its `machine_type`."""

    def __init__(self, period: Period, by: str, **devices: object) -> None:
        self.period, self._by, self._devices = period, by, devices
        self._scope = self._scope_through("device")
        self.tallies: dict[int, Tally] = defaultdict(Tally)
        self.types = {pk: each.definition for pk, each in MachineType.objects.in_bulk().items()}
        self._count_hours()
        self._count_failures()
        self._count_alerts()
        self._count_waits()
        self._count_work()

    def _scope_through(self, path: str) -> Q:
        return Q(**{f"{path}__{lookup}": value for lookup, value in self._devices.items()})

    def _grouped(self, rows: QuerySet[Any], *more: str) -> QuerySet[Any, Any]:
        """Each row's key in `tallies`, its machine type, and the other fields."""
        with_key = rows.annotate(key=F(f"device__{self._by}"))
        return with_key.values_list("key", "device__machine_type", *more)

    def _count_hours(self) -> None:
        start, end = Value(self.period.start), Value(self.period.end)
        first, last = Greatest("oldest_reading_time", start), Least("newest_reading_time", end)
        days = Sum(
            Greatest(EpochDays(last) - EpochDays(first), 0.0),
            filter=~Q(newest_reading_time=None),
            default=0,
        )
        devices = Device.objects.visible_to(self.period.actor).filter(**self._devices).order_by()
        for key, observed in devices.values_list(self._by).annotate(days=days):
            self.tallies[key].sums["running"] = 24 * observed

    def _count_failures(self) -> None:
        failures = self.period.failures().filter(self._scope)
        failed = Q(device__in=failures.values("device"))
        health = Alert.objects.filter(
            failed, kind=Alert.Kind.HEALTH, first_seen__lt=self.period.end
        )
        alerts = _by_device(
            health.values_list("device", "first_seen", "last_seen", "resolved_by_action__time")
        )
        done = Action.objects.filter(
            failed, time__range=(self.period.start, self.period.end + LONGEST_REPAIR)
        )
        done = done.exclude(kind=Action.Kind.INSPECTION).order_by("time")
        fixes = _by_device(done.values_list("device", "time", "downtime_hours"))
        repaired = self._count_reported_downtime(fixes)
        about = (
            "device",
            "time",
            "is_reported",
            "device__added_at",
            "device__gateway_seen_at",
            "device__newest_reading_time",
        )
        for key, type_id, pk, time, reported, added, heard, newest in self._grouped(
            failures.order_by("time"), *about
        ):
            tally, reach = self.tallies[key], self.types[type_id].warning_reach
            tally.counts["observed_failures"] += bool(newest)
            warned = [
                first
                for first, last, mended in alerts[pk]
                if first <= time <= min(last + reach, mended or time)
            ]
            if warned:
                tally.counts["caught"] += 1
                tally.hours["warning"].append((time - min(warned)) / HOUR)
            else:
                is_watched = reported or (heard and time >= added - reach)
                tally.counts["missed" if is_watched else "unwatched"] += 1

            fix = _repair_after(time, fixes[pk])
            if fix and (pk, fix) not in repaired:
                repaired.add((pk, fix))
                hours = (fix[0] - time) / HOUR if fix[1] is None else float(fix[1])
                tally.hours["repair"].append(hours)

    def _count_reported_downtime(self, fixes: Rows) -> set[tuple[int, Any]]:
        """A breakdown's own downtime counts where its repair has none. Gives those repairs."""
        on_record = FailureRecord.objects.visible_to(self.period.actor).filter(
            self._scope,
            time__range=(self.period.start - LONGEST_DAY, self.period.end + LONGEST_REPAIR),
        )
        timed = on_record.filter(breakdown__downtime_hours__isnull=False)
        records = on_record.filter(breakdown__isnull=False, device__in=timed.values("device"))
        records = records.select_related("breakdown", "device").order_by("device_id", "time")
        repaired: set[tuple[int, Any]] = set()
        for device, own in groupby(records, attrgetter("device")):
            cadence = self.types[device.machine_type_id].cadence
            stoppages = _stoppages(own, cadence)
            following = (time for time, _ in stoppages[1:])
            for (time, hours), next_time in zip_longest(stoppages, following):
                if hours is None or not self.period.start <= time < self.period.end:
                    continue
                fix = _repair_after(time, fixes[device.pk])
                if fix and next_time and next_time <= fix[0]:
                    fix = None  # That work answers a later breakdown.
                if not fix or fix[1] is None:
                    repaired.add((device.pk, fix))
                    tally = self.tallies[device.serializable_value(self._by)]
                    tally.hours["repair"].append(float(hours))
                    tally.sums["downtime"] += float(hours)
                    tally.sums["running"] -= float(hours) if device.newest_reading_time else 0
        return repaired

    def _count_alerts(self) -> None:
        raised = self._grouped(self.period.alerts().filter(self._scope))
        for key, _, count in raised.annotate(count=Count("pk")):
            self.tallies[key].counts.update(alerts=count, unjudged=count)
        found = Action.objects.visible_to(self.period.actor).filter(
            self._scope, self.period.holds("alert__first_seen")
        )
        for key, _, judged, true in self._grouped(found.exclude(finding="")).annotate(
            judged=Count("alert", distinct=True),
            true=Count("alert", distinct=True, filter=~Q(finding__in=FALSE_FINDINGS)),
        ):
            self.tallies[key].counts.update(false_alerts=judged - true, unjudged=-judged)

    def _count_waits(self) -> None:
        seen = AlertEvent.objects.visible_to(self.period.actor).filter(
            self._scope_through("alert__device"),
            self.period.holds("alert__first_seen"),
            alert__kind=Alert.Kind.HEALTH,
            kind=Event.ACKNOWLEDGED,
        )
        wait = Min(EpochDays("time") - EpochDays("alert__raised_at"))
        by_alert = seen.order_by().values_list(f"alert__device__{self._by}", "alert")
        for key, _, days in by_alert.annotate(days=wait):
            self.tallies[key].hours["waiting"].append(24 * days)

    def _count_work(self) -> None:
        """Only work that an alert led to counts towards the savings, for or against."""
        actions, on_alert = self.period.actions().filter(self._scope), Q(alert__isnull=False)
        for key, type_id, downtime, observed, paid, uncosted in self._grouped(actions).annotate(
            downtime=Sum("downtime_hours", default=0),
            observed=Sum(
                "downtime_hours", filter=Q(device__newest_reading_time__isnull=False), default=0
            ),
            paid=Sum("cost", filter=on_alert, default=0),
            uncosted=Count("pk", filter=on_alert & Q(cost=None)),
        ):
            sums = self.tallies[key].sums
            sums["downtime"] += float(downtime)
            sums["running"] -= float(observed)
            sums["spent"] = float(paid) + uncosted * self.types[type_id].costs.intervention
        averted = LifeEvent.objects.filter(
            device=OuterRef("device"), time=OuterRef("time"), kind=LifeEvent.Kind.AVERTED
        )
        averting = self._grouped(actions.filter(Exists(averted), on_alert))
        for key, type_id, count in averting.annotate(count=Count("alert", distinct=True)):
            costs = self.types[type_id].costs
            self.tallies[key].counts["averted"] = count
            self.tallies[key].sums["avoided"] = count * costs.efficacy * costs.failure


def _stoppages(records: Iterable[FailureRecord], cadence: timedelta) -> list[tuple[Any, Any]]:
    """Each failure's time and downtime, once, though it was both reported and imported."""
    failures: list[list[FailureRecord]] = []
    for record in records:
        if failures and is_same_failure(failures[-1][0], record, cadence):
            failures[-1].append(record)
        else:
            failures.append([record])
    stoppages = []
    for same in failures:
        hours = [h for each in same if (h := each.breakdown.downtime_hours) is not None]
        stoppages.append((min(same, key=precision).time, max(hours, default=None)))
    return stoppages


def _repair_after(time: datetime, fixes: list[tuple[Any, ...]]) -> tuple[Any, ...] | None:
    return next((fix for fix in fixes if time <= fix[0] <= time + LONGEST_REPAIR), None)


def _by_device(rows: Iterable[tuple[Any, ...]]) -> Rows:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row[0]].append(row[1:])
    return grouped
