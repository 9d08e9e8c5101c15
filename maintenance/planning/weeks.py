"""Learns how each device's use spreads over the week, and looks ahead by it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from fleet.db import bulk, timeseries_sql
from fleet.models import Device, MachineType, Reading
from maintenance.models import WeeklyUsage
from scoring.ml.core.arrays import Floats

HOURS = 7 * 24
HOUR, WEEK = timedelta(hours=1), timedelta(weeks=1)
LEARNED_FROM = 3 * WEEK
KEPT_FOR = timedelta(days=2)
FINEST_STEP = timedelta(minutes=15)  # Faster readings are sampled, so a week costs the same.
DEVICES_AT_A_TIME = 10
EPOCH_HOUR = 3 * 24  # 1970 began on a Thursday.


class Weeks:
    """The weeks of some devices, a row each. Times are in days since 1970."""

    def __init__(self, packed: Sequence[bytes]) -> None:
        self._hourly = np.frombuffer(b"".join(packed), "<f4").reshape(-1, HOURS).astype(float)
        self._by_end_of = self._hourly.cumsum(axis=1)
        self._rows = np.arange(len(self._hourly))

    def used(self, start: Floats, end: Floats) -> Floats:
        return self._used_by(end) - self._used_by(start)

    def end_of(self, budget: Floats, start: Floats) -> Floats:
        """When a budget that began at `start` is used up."""
        weeks, rest = np.divmod(self._used_by(start) + budget, self._by_end_of[:, -1])
        hour = (self._by_end_of <= rest[:, None]).sum(axis=1)
        early = (self._by_end_of[self._rows, hour] - rest) / self._hourly[self._rows, hour]
        end = (weeks * HOURS + hour + 1 - early - _offset()) / 24
        return np.where(budget > 0, end, start)

    def _used_by(self, days: Floats) -> Floats:
        weeks, hours = np.divmod(24 * days + _offset(), HOURS)
        hour = hours.astype(int)
        to_come = (hour + 1 - hours) * self._hourly[self._rows, hour]
        return weeks * self._by_end_of[:, -1] + self._by_end_of[self._rows, hour] - to_come


def renew_weeks() -> None:
    """A sweep's share of the work."""
    stale = Q(weekly_usage=None) | Q(weekly_usage__stale_at__lte=F("newest_reading_time"))
    for device in _learnable().filter(stale)[:DEVICES_AT_A_TIME]:
        _learn(device)


def learn_missing_weeks() -> None:
    """For a page, which can wait for a few. More than that are left to the sweep."""
    missing = _learnable().filter(weekly_usage=None)[: 2 * DEVICES_AT_A_TIME + 1]
    for device in missing if len(missing) <= 2 * DEVICES_AT_A_TIME else ():
        _learn(device)


def _learnable() -> QuerySet[Device]:
    types = [each.pk for each in MachineType.objects.all() if each.definition.age_channel]
    devices = Device.objects.filter(
        machine_type__in=types, oldest_reading_time__lte=F("newest_reading_time") - WEEK
    )
    stalest = F("weekly_usage__stale_at").asc(nulls_first=True)
    return devices.select_related("machine_type").order_by(stalest)


def _learn(device: Any) -> None:
    hourly = _hourly(*_ages(device))
    usage = WeeklyUsage(device=device, stale_at=device.newest_reading_time + KEPT_FOR)
    if hourly.any():
        usage.hourly, usage.per_day = hourly.astype("<f4").tobytes(), 24 * float(hourly.mean())
    WeeklyUsage.objects.bulk_create(
        [usage],
        update_conflicts=True,
        unique_fields=["device"],
        update_fields=["hourly", "per_day", "stale_at"],
    )


def _ages(device: Any) -> tuple[Floats, Floats]:
    """Local hours since a Monday, in order, and the age at each."""
    definition, newest = device.machine_type.definition, device.newest_reading_time
    step = max(definition.cadence, FINEST_STEP)
    moments = (newest - n * step for n in range(LEARNED_FROM // step + 1))
    spans = [(device.pk, time, time) for time in moments if time >= device.oldest_reading_time]
    rows = timeseries_sql.select_spans(Reading, ["time", "values"], spans, after=1)
    readings = dict(rows)
    ages = (values.get(definition.age_channel) for values in bulk.from_json_each(readings.values()))
    known = sorted(
        (_local_hour(t), age) for t, age in zip(readings, ages, strict=True) if age is not None
    )
    hours, values = np.array(known, dtype=float).reshape(-1, 2).T
    return hours, values


def _hourly(hours: Floats, ages: Floats) -> Floats:
    """What passes between two readings is spread evenly over the time between them."""
    if len(hours) < 2:
        return np.zeros(HOURS)
    steps, lengths = np.diff(ages), np.diff(hours)
    is_known = steps >= 0  # A step back is a new life, and says nothing about the rate.
    grid = np.arange(np.floor(hours[0]), np.ceil(hours[-1]) + 1)

    def by_hour(amounts: Floats) -> Floats:
        each = np.diff(np.interp(grid, hours, np.r_[0, np.cumsum(amounts * is_known)]))
        return np.bincount(grid[:-1].astype(int) % HOURS, each, HOURS).astype(float)

    used, watched = by_hour(steps), by_hour(lengths)
    usual = used.sum() / watched.sum() if watched.any() else 0
    return np.divide(used, watched, out=np.full(HOURS, usual, float), where=watched > 0)


def _local_hour(stored: datetime) -> float:
    time = stored.replace(tzinfo=UTC)
    return (time - bulk.EPOCH) / HOUR + _offset(time)


def _offset(time: datetime | None = None) -> float:
    """From hours since 1970 to the plant's hours since a Monday, at that time or now."""
    local = timezone.localtime(time, timezone.get_default_timezone())  # Whoever is signed in.
    return (local.utcoffset() or timedelta()) / HOUR + EPOCH_HOUR
