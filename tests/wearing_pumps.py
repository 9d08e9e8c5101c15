"""Simulated pumps whose bearings wear out, with the awkward traits of a plant's own records."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

START = datetime(2024, 3, 1, tzinfo=UTC)
RUN_UP = timedelta(hours=36)  # A bearing's vibration grows for so long before it fails.


def type_source(cadence: str = "1h") -> str:
    return f"""
key = "process-pump"
cadence = "{cadence}"
horizon = "1d"
history = "12h"
[channels]
hours = {{ role = "age", unit = "h" }}
load = {{ role = "operating", unit = "%" }}
current = {{ unit = "A" }}
shake = {{ unit = "mm/s" }}
heat = {{ unit = "°C" }}
"""


def pump(
    name: str, days: int, failures: int, step: timedelta = timedelta(hours=1), seed: int = 0
) -> tuple[pd.DataFrame, list[pd.Timestamp]]:
    """One pump's readings, with seasons, load cycles, spikes and gaps; and its failures' times.

    A failure shares its time with the new bearing's first reading.
    """
    random = np.random.default_rng([seed, *name.encode()])
    count, per_day = timedelta(days) // step, timedelta(1) / step
    day = np.arange(count) / per_day
    slots = (np.arange(failures) + random.uniform(0.4, 0.9, failures)) / max(failures, 1)
    renewed = (slots * count).astype(int)
    life = renewed.searchsorted(np.arange(count), "right")
    age = np.arange(count) - np.append(0, renewed)[life]
    left = np.append(renewed, np.inf)[life] - np.arange(count)
    wear = np.clip(1 - left / (RUN_UP / step), 0, 1) ** 2 * random.uniform(2, 5, failures + 1)[life]
    load = np.where(np.sin(2 * np.pi * (day + random.random())) > -0.3, 85, 45)
    load = load + random.normal(0, 3, count)
    spikes = (random.random(count) < 0.002) * random.uniform(1, 4, count)
    readings = pd.DataFrame(
        {
            "device": name,
            "time": pd.date_range(START, periods=count, freq=step, unit="us"),
            "hours": age * (step / timedelta(hours=1)),
            "load": load,
            "current": 4 + load / 5 + random.normal(0, 0.2, count),
            "shake": 1 + load / 60 + wear + spikes + random.normal(0, 0.25, count),
            "heat": 40 + load / 4 + 6 * np.sin(day / 58) + 2 * wear + random.normal(0, 0.8, count),
        }
    ).round(dict.fromkeys(["hours", "load", "current", "shake", "heat"], 3))
    is_gap = (random.random(days + 1) < 0.02)[day.astype(int)] & (wear == 0) & (age > per_day)
    return readings[~is_gap], readings["time"][renewed].tolist()


def plant(pumps=8, days=60, failures=4, **options):
    """The frames of readings and life events that training takes."""
    made = {f"pump-{n}": pump(f"pump-{n}", days, failures, **options) for n in range(pumps)}
    events = [(name, time, "failure", "") for name, (_, times) in made.items() for time in times]
    return (
        pd.concat([readings for readings, _ in made.values()], ignore_index=True),
        pd.DataFrame(events, columns=["device", "time", "kind", "mode"]),
    )
