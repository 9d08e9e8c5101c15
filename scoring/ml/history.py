"""Lines readings up with life events: which ended in a failure, and which share a life."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fleet.definitions import Definition
from scoring.ml.arrays import Ints, Mask
from scoring.ml.events import next_event, note_renewals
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
    known: Mask  # The label is an outcome that was seen, not one that was prevented or cut off.
    episode: Ints  # Rows that one alert would cover: a failure's run-up, or a healthy horizon.


def line_up(definition: Definition, readings: pd.DataFrame, events: pd.DataFrame) -> History:
    readings = note_renewals(readings.sort_values(["device", "time"], ignore_index=True), events)
    device = pd.factorize(readings["device"])[0]
    inputs = make_inputs(definition, readings)
    life = number_lives(definition, readings)
    time = readings["time"]
    reach = definition.horizon or definition.late_after

    def leads_to(event: "pd.Series[pd.Timestamp]") -> tuple[Mask, Mask]:
        """The rows within reach of the event, and the last of them."""
        near = ((event - time) <= reach).to_numpy()
        is_last = event.ne(event.shift(-1)).to_numpy() | (device != np.append(device[1:], -1))
        return near, near & is_last

    failure = next_event(readings, events, "failure")
    work = next_event(readings, events, "repair", "renewal", "averted")
    label, failed = leads_to(failure.mask(work < failure))
    before_work, last_before_work = leads_to(work)
    if definition.horizon is None:
        before_averted, _ = leads_to(next_event(readings, events, "averted"))
        label, hidden, episode = failed, last_before_work | before_averted, np.arange(len(failed))
    else:
        watched_for = time.groupby(device).transform("max") - time
        hidden = before_work | (watched_for < reach).to_numpy()
        stretch = failure.where(label, time.dt.floor(pd.Timedelta(reach)))
        episode = time.groupby([device, label, stretch]).ngroup().to_numpy(np.intp)
    return History(
        definition, readings, inputs, device, life, failed, label, label | ~hidden, episode
    )


def number_lives(definition: Definition, readings: pd.DataFrame) -> Ints:
    """Counts up at each new device, renewal or reset of age. The rows must be sorted."""
    starts = readings["device"].ne(readings["device"].shift())
    starts |= readings["renewed_at"] >= readings["time"].shift()
    if definition.age_channel and definition.age_channel in readings:
        age = readings[definition.age_channel].astype(float).ffill()
        starts |= age < AGE_RESET_SHARE * age.shift()
    return starts.cumsum().to_numpy() - 1
