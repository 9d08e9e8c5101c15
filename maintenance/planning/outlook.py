"""Which machines will not last until their next planned stop, and what waiting for it costs."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from django.db.models import Exists, OuterRef
from django.utils import timezone

from fleet.db import bulk
from fleet.db.functions import EpochDays
from fleet.definitions import Definition
from fleet.models import Actor, Area, Device, MachineType
from fleet.text.local_time import midnight
from maintenance.models import PlannedStop
from maintenance.planning import usage
from maintenance.work import work_orders
from scoring.ml.core.arrays import Floats
from scoring.ml.core.findings import Band
from scoring.pipeline.status import devices_with_status

DAY = timedelta(days=1)
FIGURES: dict[str, Any] = {
    "risk": "state__risk",
    "budget": "state__life_budget",
    "life": "state__life",
    "measured": EpochDays("state__time"),
    "rate": "usage__per_day",
}


@dataclass
class Shortfall:
    device: Device
    stop: date
    budget: float | None
    needed: float | None  # In the budget's unit, from the last reading until the stop.
    runs_out: datetime
    chance: float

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


class Shortfalls:
    """The dearest to wait for first. Only those that a page asks for become objects."""

    def __init__(self, rows: pd.DataFrame, actor: Actor) -> None:
        self._rows, self._actor = rows, actor

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Shortfall]:
        return iter(self[:])

    def __getitem__(self, part: slice) -> list[Shortfall]:
        rows: Any = self._rows[part].replace({np.nan: None})
        shown = devices_with_status(self._actor).filter(pk__in=bulk.among(rows["pk"].tolist()))
        is_planned = Exists(work_orders.backlog(self._actor).filter(device=OuterRef("pk")))
        devices = {device.pk: device for device in shown.annotate(is_planned=is_planned)}
        return [
            Shortfall(
                devices[row.pk],
                timezone.localdate(_moment(row.stop) + DAY / 2),
                row.budget,
                row.needed,
                _moment(row.runs_out),
                row.chance,
            )
            for row in rows.itertuples()
            if row.pk in devices
        ]


@dataclass
class Outlook:
    shortfalls: Shortfalls
    lasting: int
    cannot_tell: int
    without_stop: int


def coming_stops(actor: Actor) -> list[PlannedStop]:
    stops = PlannedStop.objects.visible_to(actor).select_related("site", "line")
    return list(stops.filter(day__gt=timezone.localdate()))


def look_ahead(area: Area, actor: Actor, day: date | None = None) -> Outlook:
    """Against `day`, or else against each device's own next planned stop."""
    fleet = _fleet(area, actor, [PlannedStop(day=day)] if day else coming_stops(actor))
    rows = fleet[fleet["stop"].notna()]
    needed = (rows["rate"] * (rows["stop"] - rows["measured"]).clip(0)).where(
        rows["budget"].notna()
    )
    # A capped budget only means "at least".
    wears_out = rows["budget"] < np.minimum(needed, rows["cap"])
    is_at_stop = rows["status"] == Band.STOP
    life = rows["life"].where(rows["life"] > 0, rows["budget"])
    by_wear = chance_of_wearing_out(needed, rows["budget"], life, rows["ceiling"])
    chance = np.maximum(np.where(wears_out, by_wear, 0), rows["risk"].fillna(1) * is_at_stop)
    short = rows.assign(
        needed=needed,
        chance=chance,
        gain=-(chance * rows["failure_cost"]).round(),
        runs_out=rows["measured"] + (rows["budget"] / rows["rate"]).mask(is_at_stop, 0),
    )[wears_out | is_at_stop]
    lasting = int(((needed <= rows["budget"]) & ~is_at_stop).sum())
    return Outlook(
        Shortfalls(short.sort_values(["gain", "runs_out", "pk"]), actor),
        lasting,
        cannot_tell=len(rows) - len(short) - lasting,
        without_stop=len(fleet) - len(rows),
    )


def chance_of_wearing_out(needed: Any, budget: Any, life: Any, ceiling: Any) -> Floats:
    """By the Weibull curve through the two points known: the budget, and the median life."""
    at_budget, at_median = -np.log1p(-ceiling), np.log(2)
    with np.errstate(all="ignore"):
        shape = np.log(at_median / at_budget) / np.log(life / budget)
        hazard = np.select(
            [life <= 0, budget <= 0, budget >= life],
            # With one point alone, the rate of wearing out is taken as steady.
            [np.inf, at_median * needed / life, at_budget * needed / budget],
            at_median * (needed / life) ** shape,
        )
    return -np.expm1(-hazard)


def _fleet(area: Area, actor: Actor, stops: list[PlannedStop]) -> pd.DataFrame:
    """A row for each device in service. Times are in days since 1970."""

    @cache
    def next_stop(site: str | None, line: str | None) -> float:
        days = (stop.day for stop in stops if stop.area.covers(Area(site or "", line or "")))
        return (midnight(day) - bulk.EPOCH) / DAY if (day := next(days, None)) else np.nan

    usage.measure_missing_rates()
    names = ["pk", "machine_type", "site__name", "line__name", "status"]
    devices = devices_with_status(actor).within(area).filter(service=Device.Service.IN_SERVICE)
    fleet = pd.DataFrame(
        list(devices.order_by().values_list(*names, *FIGURES.values())), columns=[*names, *FIGURES]
    ).astype(dict.fromkeys(FIGURES, float))
    fleet.loc[fleet["status"] == Band.UNKNOWN, ["risk", "budget"]] = np.nan
    fleet["stop"] = np.fromiter(map(next_stop, fleet["site__name"], fleet["line__name"]), float)
    types = {pk: each.definition for pk, each in MachineType.objects.in_bulk().items()}
    for pk in fleet["machine_type"].unique():
        is_of_type = fleet["machine_type"] == pk
        if not types[pk].age_channel:  # Its life is in days.
            fleet.loc[is_of_type, "rate"] = 1
        elif (is_idle := is_of_type & fleet["rate"].isna()).any():
            fleet.loc[is_idle, "rate"] = usage.usual_rate(pk) or np.nan
    return fleet.join(_settings(types), on="machine_type")


def _settings(types: dict[int, Definition]) -> pd.DataFrame:
    settings = [
        (d.life_cap or np.inf, d.policy.wear_out_ceiling, d.costs.failure) for d in types.values()
    ]
    return pd.DataFrame(settings, list(types), ["cap", "ceiling", "failure_cost"], dtype=float)


def _moment(days: float) -> datetime:
    return bulk.EPOCH + timedelta(seconds=round(days * DAY.total_seconds()))
