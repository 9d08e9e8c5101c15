"""Which machines will not last until their next planned stop, and what waiting for it costs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from statistics import median
from typing import Any

import msgspec
import pandas as pd
from django.db.models import Exists, OuterRef
from django.utils import timezone

from fleet import bulk
from fleet.models import Device, MachineType, Reading
from fleet.models.areas import Area
from maintenance import work
from maintenance.days import midnight
from maintenance.models import PlannedStop
from scoring.ml.findings import Band
from scoring.status import devices_with_status

DAY = timedelta(days=1)
CADENCES_FOR_PACE = 24


@dataclass
class Shortfall:
    device: Device
    stop: date
    budget: float | None
    needed: float | None  # In the budget's unit, from the last reading until the stop.
    runs_out: datetime
    chance: float
    is_planned: bool

    @property
    def unit(self) -> str:
        return self.device.machine_type.definition.life_unit

    @property
    def due(self) -> date:
        return max(timezone.localdate(self.runs_out), timezone.localdate())

    @property
    def cost_of_waiting(self) -> float:
        return self.chance * self.device.machine_type.definition.costs.failure

    @property
    def cost_of_work(self) -> float:
        return self.device.machine_type.definition.costs.intervention


@dataclass
class Outlook:
    shortfalls: list[Shortfall] = field(default_factory=list)
    lasting: int = 0
    cannot_tell: int = 0
    without_stop: int = 0


def coming_stops() -> list[PlannedStop]:
    return list(PlannedStop.objects.filter(day__gt=timezone.localdate()))


def look_ahead(area: Area, day: date | None = None) -> Outlook:
    """Against `day`, or else against each device's own next planned stop."""
    outlook, stops = Outlook(), coming_stops()
    for device, pace in _devices_with_pace(area):
        stop = day or next((stop.day for stop in stops if stop.area.covers(device)), None)
        if not stop:
            outlook.without_stop += 1
        elif shortfall := _shortfall(device, pace, stop):
            outlook.shortfalls.append(shortfall)
        elif (needed := _needed(device, pace, stop)) is not None and needed <= device.shown_budget:
            outlook.lasting += 1
        else:
            outlook.cannot_tell += 1
    outlook.shortfalls.sort(key=lambda row: (-round(row.cost_of_waiting), row.runs_out))
    return outlook


def chance_of_wearing_out(needed: float, budget: float, life: float, ceiling: float) -> float:
    """By the Weibull curve through the two points known: the budget, and the median life."""
    at_budget, at_median = -math.log1p(-ceiling), math.log(2)
    if life <= 0:
        return 1.0
    if 0 < budget < life:
        shape = math.log(at_median / at_budget) / math.log(life / budget)
        hazard = at_median * math.exp(min(shape * math.log(needed / life), 50))
    else:  # With one point alone, the rate of wearing out is taken as steady.
        hazard = at_budget * needed / budget if budget else at_median * needed / life
    return -math.expm1(-hazard)


def _needed(device: Any, pace: float | None, stop: date) -> float | None:
    if not pace or device.shown_budget is None:
        return None
    return pace * max((midnight(stop) - device.state.time) / DAY, 0)


def _shortfall(device: Any, pace: float | None, stop: date) -> Shortfall | None:
    budget, needed = device.shown_budget, _needed(device, pace, stop)
    definition = device.machine_type.definition
    cap, ceiling = definition.life_cap or math.inf, definition.policy.wear_out_ceiling
    threats = []
    if pace and needed and budget < min(needed, cap):  # A capped budget only means "at least".
        chance = chance_of_wearing_out(needed, budget, device.state.life or budget, ceiling)
        threats.append((chance, device.state.time + budget / pace * DAY))
    if device.status == Band.STOP:
        threats.append((1.0 if device.shown_risk is None else device.shown_risk, device.state.time))
    if not threats:
        return None
    chances, times = zip(*threats, strict=True)
    return Shortfall(device, stop, budget, needed, min(times), max(chances), device.is_planned)


def _devices_with_pace(area: Area) -> Iterator[tuple[Any, float | None]]:
    """Pace is the life used in a day. An idle machine is taken to restart at its type's usual."""
    in_service = area.devices().filter(service=Device.Service.IN_SERVICE)
    devices = devices_with_status().select_related(None).select_related("state")
    devices = devices.filter(pk__in=in_service)
    devices = devices.annotate(is_planned=Exists(work.backlog().filter(device=OuterRef("pk"))))
    for machine_type in MachineType.objects.all():
        paces = _paces(machine_type)
        usual = median(paces.values()) if paces else None
        for device in devices.filter(machine_type=machine_type):
            device.machine_type = machine_type
            yield (
                device,
                paces.get(device.pk, usual) if machine_type.definition.age_channel else 1.0,
            )


def _paces(machine_type: MachineType) -> dict[int, float]:
    definition = machine_type.definition
    if not definition.age_channel:
        return {}
    newest = machine_type.devices.values_list("pk", "newest_reading_time")
    starts = [(pk, time - CADENCES_FOR_PACE * definition.cadence) for pk, time in newest if time]
    rows = [
        (pk, time, msgspec.json.decode(values).get(definition.age_channel))
        for pk, time, values in bulk.select_since(Reading, ["device_id", "time", "values"], starts)
    ]
    ages = pd.DataFrame(rows, columns=["device", "time", "age"]).dropna()
    if ages.empty:
        return {}
    ages = ages.sort_values(["device", "time"])
    steps = ages.astype({"age": float}).diff()
    # A step back is a new life, and says nothing about the pace.
    steps = steps[(steps["device"] == 0) & (steps["age"] >= 0)]
    used: Any = steps[["age", "time"]].groupby(ages["device"]).sum().query("age > 0")
    return (used["age"] / (used["time"] / DAY)).to_dict()
