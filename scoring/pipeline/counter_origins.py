"""Loads what each counter stood at when its machine was last mended."""

import pandas as pd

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
    devices = bulk.among(readings["device"].unique().tolist())
    columns = ["device", "time", "kind"]
    mended = LifeEvent.objects.filter(device__in=devices, kind__in=MENDING).values_list(*columns)
    if (events := pd.DataFrame(list(mended), columns=columns)).empty:
        return readings
    latest = readings[["device"]].assign(time=last_event(readings, events, *MENDING))
    latest = latest.dropna().drop_duplicates()
    times = pd.DatetimeIndex(latest["time"]).to_pydatetime()
    spans = list(zip(latest["device"].tolist(), times, times, strict=True))
    rows = timeseries_sql.select_spans(
        Reading,
        ["device_id", "time", "values"],
        spans,
        before=READINGS_AROUND,
        after=READINGS_AROUND,
    )
    around = pd.concat([decoded(definition, iter(rows)), readings]) if rows else readings
    return note_origins(definition, readings, events, around)
