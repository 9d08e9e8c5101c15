"""Simulated fleets that report once a day, and the models trained on them."""

from datetime import timedelta
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
from django.conf import settings

from fleet.definitions import parse_definition
from forgewatch_site.demo import drive_simulator
from scoring.ml.training import train
from tests.plant import LONG_AGO, failures_of

DRIVE_SOURCE = (settings.DATA_DIR / "types" / "drive.toml").read_text(encoding="utf-8")
DRIVE = parse_definition(DRIVE_SOURCE)
FAN_SOURCE = """
key = "fan"
cadence = "1d"
horizon = "10d"
history = "20d"
life_cap = 40
[channels]
days = { role = "age", unit = "days" }
speed = { role = "operating" }
heat = { unit = "°C" }
trips = { kind = "counter" }
"""
FAN = parse_definition(FAN_SOURCE)


def day(number):
    return LONG_AGO + timedelta(days=number)


def daily(device="a", days=None, **channels):
    frame = pd.DataFrame(channels, dtype=float)
    return frame.assign(device=device, time=pd.DatetimeIndex(map(day, days or frame.index)))


def events(*days_and_kinds, device="a"):
    rows = [(device, day(number), kind, "") for number, kind in days_and_kinds]
    return pd.DataFrame(rows, columns=["device", "time", "kind", "mode"])


def drives(count=100, days=70, prefix="drive"):
    """Each is watched until it fails, or for `days`."""
    readings = pd.DataFrame(
        each.reading(name, day(number))
        for name in (f"{prefix}-{number}" for number in range(count))
        for number, each in enumerate(islice(drive_simulator.life(name, 0), days))
    )
    readings["time"] = pd.to_datetime(readings["time"])
    return readings, failures_of(readings)


def fans(count=30, seed=0, wear=12):
    """Each runs to failure. Wear warms it by `wear` in the end; its speed, by far more."""
    random = np.random.default_rng(seed)
    frames = []
    for number in range(count):
        left = np.arange(random.integers(50, 110))[::-1]
        speed = random.choice([600, 900, 1500], len(left))
        heat = 20 + speed / 15 + wear * np.exp(-left / 20) + random.normal(0, 0.3, len(left))
        trips = random.poisson(0.05, len(left)).cumsum()
        frame = daily(f"fan-{number}", days=None, speed=speed, heat=heat, trips=trips, left=left)
        frames.append(frame.assign(days=frame.index + 1.0, failure=left == 0))
    readings = pd.concat(frames, ignore_index=True)
    return readings, failures_of(readings)


@cache
def drive_training():
    return train(DRIVE_SOURCE, *drives())


@cache
def fan_training():
    return train(FAN_SOURCE, *fans())
