"""Measures each device's rate: the life that it uses in a day."""

from datetime import datetime, timedelta
from statistics import median
from typing import Any

import pandas as pd
from django.db.models import Case, F, FloatField, Q, Value, When
from django.db.models.functions import Coalesce

from fleet.db import bulk, timeseries_sql
from fleet.definitions import Definition
from fleet.models import MachineType, Reading
from maintenance.models import Usage

CADENCES_MEASURED = 24
CADENCES_KEPT = 6
DEVICES_AT_A_TIME = 2_000
NONSTOP_RATES = {"s": 86_400, "min": 1_440, "h": 24, "d": 1, "days": 1}  # Until one is measured.


def renew_rates() -> None:
    """A sweep's share of the work."""
    _measure_some(Q(usage=None) | Q(usage__stale_at__lte=F("newest_reading_time")))


def measure_missing_rates() -> None:
    while _measure_some(Q(usage=None)):
        pass


def usual_rate(type_id: int) -> float | None:
    known = Usage.objects.filter(device__machine_type=type_id, per_day__isnull=False)
    rates: list[Any] = list(known.values_list("per_day", flat=True))
    return median(rates) if rates else None


def days_left() -> Case:
    """Orders devices that have their status by life budget, whatever units their types count in."""
    whens = []
    for machine_type in MachineType.objects.all():
        if machine_type.definition.age_channel:
            nonstop = NONSTOP_RATES.get(machine_type.definition.life_unit)
            usual = Value(usual_rate(machine_type.pk) or nonstop, FloatField())
            rate = Coalesce("weekly_usage__per_day", "usage__per_day", usual)
            whens.append(When(machine_type=machine_type, then=F("shown_budget") / rate))
    return Case(When(shown_budget=0, then=0.0), *whens, default=F("shown_budget"))


def _measure_some(wanted: Q) -> bool:
    """Says whether there may be more."""
    has_more = False
    for machine_type in MachineType.objects.all():
        if not machine_type.definition.age_channel:
            continue
        devices = machine_type.devices.filter(wanted).exclude(newest_reading_time=None)
        stalest = devices.order_by(F("usage__stale_at").asc(nulls_first=True))
        if keys := list(stalest.values_list("pk", "newest_reading_time")[:DEVICES_AT_A_TIME]):
            _store(machine_type.definition, sorted(keys))
            has_more |= len(keys) == DEVICES_AT_A_TIME
    return has_more


def _store(definition: Definition, newest: list[tuple[int, Any]]) -> None:
    rates = _rates(definition, newest)

    def usage(pk: int, time: datetime) -> Usage:
        kept = CADENCES_KEPT * definition.cadence if pk in rates else bulk.MICROSECOND
        return Usage(device_id=pk, per_day=rates.get(pk), stale_at=time + kept)

    Usage.objects.bulk_create(
        [usage(*key) for key in newest],
        update_conflicts=True,
        unique_fields=["device"],
        update_fields=["per_day", "stale_at"],
    )


def _rates(definition: Definition, newest: list[bulk.Key]) -> dict[int, float]:
    spans = [(pk, time - CADENCES_MEASURED * definition.cadence, time) for pk, time in newest]
    rows = timeseries_sql.select_spans(Reading, ["device_id", "time", "values"], spans)
    ages = pd.DataFrame(rows, columns=["device", "time", "age"])
    ages["age"] = [v.get(definition.age_channel) for v in bulk.from_json_each(ages["age"])]
    ages = ages.dropna().sort_values(["device", "time"])
    if ages.empty:
        return {}
    steps = ages.astype({"age": float}).diff()
    # A step back is a new life, and says nothing about the rate.
    steps = steps[(steps["device"] == 0) & (steps["age"] >= 0)]
    used: Any = steps[["age", "time"]].groupby(ages["device"]).sum().query("age > 0")
    return (used["age"] / (used["time"] / timedelta(days=1))).to_dict()
