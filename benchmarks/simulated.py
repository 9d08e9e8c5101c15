"""Histories of simulated drives and shafts, for the speed benchmarks."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from forgewatch_site.demo import drive_simulator, shaft_simulator

DRIVE_DAYS, SHAFT_SECONDS = 250, 500  # Of each device.


def drives(devices: int) -> pd.DataFrame:
    """Each bay's first drive, which fails unless the log ends first."""
    start = datetime.now(UTC) - DRIVE_DAYS * drive_simulator.CADENCE
    return pd.DataFrame(
        day.reading(name, start + number * drive_simulator.CADENCE)
        for name in (f"drive-{number}" for number in range(devices))
        for number, day in enumerate(drive_simulator.life(name, 0)[:DRIVE_DAYS])
    )


def shafts(devices: int, *, summarise: bool = False) -> pd.DataFrame:
    start = datetime.now(UTC) - SHAFT_SECONDS * shaft_simulator.CADENCE
    healthy = [shaft_simulator.HEALTHY] * SHAFT_SECONDS
    running = (
        shaft_simulator.Shaft(f"shaft-{n}", np.random.default_rng(n)) for n in range(devices)
    )
    return pd.concat(each.readings(healthy, start, summarise=summarise) for each in running)
