"""Loads what each counter stood at when its machine was last mended."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

import pandas as pd
from django.utils import timezone

from fleet.db import bulk, timeseries_sql
from fleet.definitions import Definition
from fleet.models import LifeEvent, Reading
from scoring.ml.features.counters import MENDING, note_origins
from scoring.ml.features.events import last_event
from scoring.pipeline.frames import decoded

READINGS_AROUND = 5  # On either side of a repair, in case the nearest lack the counter.


def with_counter_origins(definition: Definition, readings: pd.DataFrame) -> pd.DataFrame:
    """The frame's `device` holds ids."""
    if not definition.counters or readings.empty:
        return readings
    if readings["time"].isna().any():  # A reading that is tried without a time is of now.
        dated = readings.assign(time=readings["time"].fillna(pd.Timestamp(timezone.now())))
        return with_counter_origins(definition, dated).assign(time=readings["time"])
    ids = bulk.among(readings["device"].unique().tolist())
    columns = ["device", "time", "kind"]
    mended = LifeEvent.objects.filter(device__in=ids, kind__in=MENDING).values_list(*columns)
    if (events := pd.DataFrame(list(mended), columns=columns)).empty:
        return readings
    repaired = readings[["device", "time"]].assign(at=last_event(readings, events, *MENDING))
    newest = repaired.dropna().groupby(["device", "at"], as_index=False)["time"].max()
    devices = newest["device"].tolist()
    starts, ends = (pd.DatetimeIndex(newest[name]).to_pydatetime() for name in ("at", "time"))
    rows = _readings_near(zip(devices, starts, strict=True), READINGS_AROUND, READINGS_AROUND)
    if any(
        definition.channels[c].warn or definition.channels[c].alarm for c in definition.counters
    ):
        rows += _readings_near(
            (device, time)
            for device, start, end in zip(devices, starts, ends, strict=True)
            for time in _times_between(start, end, READINGS_AROUND * definition.cadence)
        )
    around = pd.concat([decoded(definition, iter(rows)), readings]) if rows else readings
    return note_origins(definition, readings, events, around)


def _readings_near(keys: Iterable[bulk.Key], before: int = 1, after: int = 0) -> list[Any]:
    spans = [(device, time, time) for device, time in keys]
    columns = ["device_id", "time", "values"]
    return timeseries_sql.select_spans(Reading, columns, spans, before=before, after=after)


def _times_between(start: datetime, end: datetime, step: timedelta) -> Iterator[datetime]:
    """Where to look for a reset, at doubling distances from both ends: all would take too long."""
    while step < end - start:
        yield from (start + step, end - step)
        step *= 2
