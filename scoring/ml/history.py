"""Lines readings up with life events: which ended in a failure, and which share a life."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fleet.definitions import Definition
from scoring.ml.arrays import Ints, Mask
from scoring.ml.features import Inputs, make_inputs

AGE_RESET_SHARE = 0.9  # An age below this share of the one before is a reset, not jitter.


@dataclass(frozen=True)
class History:
    """What training learns from. Rows are sorted by device, then time."""

    definition: Definition
    readings: pd.DataFrame
    inputs: Inputs
    device: Ints
    life: Ints
    failed: Mask  # The last reading at or before a failure.
    label: Mask  # A failure follows within the horizon.


def line_up(definition: Definition, readings: pd.DataFrame, events: pd.DataFrame) -> History:
    readings = readings.sort_values(["device", "time"], ignore_index=True)
    device = pd.factorize(readings["device"])[0]
    same_device = np.diff(device, prepend=-1) == 0
    time = readings["time"]

    failure = _next_event(readings, events, "failure")
    is_last_before = failure.ne(failure.shift(-1)).to_numpy() | ~np.roll(same_device, -1)
    reach = definition.horizon or definition.late_after
    label = ((failure - time) <= reach).to_numpy()
    failed = label & is_last_before

    inputs = make_inputs(definition, readings)
    renewed = (_next_event(readings, events, "renewal").shift() < time).to_numpy()
    if definition.age_channel:
        age = pd.Series(inputs.values[:, inputs.position[definition.age_channel]]).ffill()
        renewed |= (age < AGE_RESET_SHARE * age.shift()).to_numpy()
    life = np.cumsum(renewed | ~same_device) - 1
    return History(
        definition, readings, inputs, device, life, failed, label if definition.horizon else failed
    )


def _next_event(
    readings: pd.DataFrame, events: pd.DataFrame, kind: str
) -> "pd.Series[pd.Timestamp]":
    """For each reading, the time of its device's first such event at or after it."""
    keys = readings[["device", "time"]].sort_values("time")
    found = events.loc[events["kind"] == kind, ["device", "time"]].astype(keys.dtypes.to_dict())
    found = found.assign(event=found["time"]).sort_values("time")
    merged = pd.merge_asof(keys, found, on="time", by="device", direction="forward")
    return merged["event"].set_axis(keys.index).sort_index()
