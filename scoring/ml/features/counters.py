"""Counts each counter from its machine's last repair. A lifetime's total says little of now."""

import numpy as np
import pandas as pd

from fleet.definitions import Definition
from scoring.ml.core.arrays import Floats

MENDING = ["repair", "renewal"]


def origin_column(counter: str) -> str:
    return f"{counter} at repair"  # No channel's name has a space.


def note_origins(
    definition: Definition, readings: pd.DataFrame, events: pd.DataFrame, around: pd.DataFrame
) -> pd.DataFrame:
    """Adds what each counter stood at when each reading's machine was last mended.

    `around` has readings on both sides of each repair. If the repair reset a counter, that is 0.
    """
    repairs = events.loc[events["kind"].isin(MENDING), ["device", "time"]]
    counters = [name for name in definition.counters if name in readings and name in around]
    if repairs.empty or not counters:
        return readings
    keys = readings[["device", "time"]].reset_index(drop=True).dropna().sort_values("time")
    repairs = repairs.astype(keys.dtypes.to_dict()).sort_values("time", ignore_index=True)
    origins = repairs.copy()
    for name in counters:
        known = around[["device", "time", name]].dropna().astype(keys.dtypes.to_dict())
        known = known.sort_values("time")
        before = pd.merge_asof(repairs, known, on="time", by="device")[name]
        after = pd.merge_asof(
            repairs, known, on="time", by="device", direction="forward", allow_exact_matches=False
        )[name]
        origins[origin_column(name)] = before.mask(after < before, 0)
    found = pd.merge_asof(keys, origins, on="time", by="device", allow_exact_matches=False)
    found = found.set_axis(keys.index).reindex(range(len(readings)))
    return readings.assign(**{c: found[c].to_numpy(float) for c in map(origin_column, counters)})


def since_repair(counter: str, totals: Floats, readings: pd.DataFrame) -> Floats:
    """`totals` has a value for each of the readings."""
    if origin_column(counter) not in readings:
        return totals
    origin = readings[origin_column(counter)].to_numpy(float)
    return np.where(totals >= origin, totals - origin, totals)
