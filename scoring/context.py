"""Adds to some readings the stored ones before them, for models that look back."""

from collections.abc import Iterator
from datetime import timedelta

import pandas as pd

from fleet import bulk, keyed
from fleet.definitions import Definition
from fleet.models import LifeEvent, MachineType, Reading
from scoring.frames import load_keys, load_readings
from scoring.ml.events import note_renewals
from scoring.ml.features import wanted_rows

DEVICES_PER_QUERY = 500


def with_context(
    machine_type: MachineType, readings: pd.DataFrame, look_back: timedelta
) -> pd.DataFrame:
    """`readings`, then the other stored readings that lie within `look_back` before them.

    The frame's `device` holds ids. It gains `is_context`, true for the rows that were added, and
    `renewed_at`.
    """
    spans = readings.groupby("device").agg(first=("time", "min"), last=("time", "max")).dropna()
    spans["first"] -= look_back
    frames = [readings.assign(is_context=False)]
    renewals = []
    for alike in _alike_spans(spans, look_back):
        where = {
            "device__in": alike.index.tolist(),
            "time__range": (alike["first"].min(), alike["last"].max()),
        }
        stored = load_readings(machine_type.definition, Reading.objects.filter(**where))
        if len(stored):
            frames.append(stored.assign(is_context=True))
        events = LifeEvent.objects.filter(kind=LifeEvent.Kind.RENEWAL, **where)
        renewals += list(events.values_list("device", "time", "kind"))
    frame = pd.concat(frames, ignore_index=True)
    frame = frame[~(frame["is_context"] & frame.duplicated(["device", "time"]))]
    events_frame = pd.DataFrame(renewals, columns=["device", "time", "kind"])
    return note_renewals(frame.reset_index(drop=True), events_frame)


def with_forerunners(definition: Definition, readings: pd.DataFrame, count: int) -> pd.DataFrame:
    """`readings`, then as context the `count` stored ones before each."""
    readings = readings.assign(is_context=~wanted_rows(readings))
    own = readings[~readings["is_context"] & (readings["device"] > 0)].dropna(subset="time")
    given = set(zip(own["device"], own["time"].array.to_pydatetime(), strict=True))
    if not (keys := _forerunners(given, count)):
        return readings
    stored = [frame.assign(is_context=True) for _, _, frame in load_keys(definition, keys)]
    frame = pd.concat([readings, *stored], ignore_index=True)
    # Context that was there already lacks its waveforms.
    is_repeat = frame["is_context"] & frame.duplicated(["device", "time"], keep="last")
    return frame[~is_repeat].reset_index(drop=True)


def _forerunners(given: set[bulk.Key], count: int) -> list[bulk.Key]:
    ordered = sorted(given)
    first, last = dict(reversed(ordered)), dict(ordered)
    spans = [(pk, time, last[pk]) for pk, time in first.items()]
    found, left = [], 0
    # Backwards, each device starts with its last given reading.
    for key in sorted(given.union(keyed.keys_in(Reading, spans, before=count)), reverse=True):
        if key in given:
            left = count
        elif left:
            found.append(key)
            left -= 1
    return found


def _alike_spans(spans: pd.DataFrame, grain: timedelta) -> Iterator[pd.DataFrame]:
    """Devices that need about the same stretch of time share a query."""
    stretch = [spans[end].dt.floor(pd.Timedelta(grain)) for end in ("first", "last")]
    for _, alike in spans.groupby(stretch):
        for start in range(0, len(alike), DEVICES_PER_QUERY):
            yield alike[start : start + DEVICES_PER_QUERY]
