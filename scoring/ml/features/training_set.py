"""Lines readings up with life events: which ended in a failure, and which share a life."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy

from fleet.definitions import Definition
from scoring.ml.core.arrays import Floats, Ints, Mask
from scoring.ml.features.events import last_event, next_event, note_renewals, number_lives
from scoring.ml.features.inputs import Inputs, make_inputs
from scoring.ml.features.trend_selection import choose_trends
from scoring.ml.features.trends import Trends

SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class TrainingSet:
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
    lead: Floats  # Where the label is true, the seconds until that failure.
    run: Ints  # Running that no failure, work or new life interrupts; -1 while broken.
    trends: Trends | None  # How the history features among the inputs were made.

    def without_trends(self) -> "TrainingSet":
        return replace(self, inputs=self.inputs.present)


def build_training_set(
    definition: Definition, readings: pd.DataFrame, events: pd.DataFrame
) -> TrainingSet:
    readings = note_renewals(readings.sort_values(["device", "time"], ignore_index=True), events)
    device = pd.factorize(readings["device"])[0]
    inputs = make_inputs(definition, readings)
    trends = choose_trends(definition, definition.history, inputs) if definition.history else None
    if trends:
        inputs = trends.inputs(definition, readings, inputs)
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
    next_life = time.shift(-1).where(np.diff(device, append=-1) == 0).groupby(life)
    label, failed = leads_to(
        failure.mask((work < failure) | (next_life.transform("last", skipna=False) <= failure))
    )
    before_work, last_before_work = leads_to(work)
    run = _numbered(time.groupby([life, failure, work], dropna=False, sort=False))
    if definition.horizon is None:
        before_averted, _ = leads_to(next_event(readings, events, "averted"))
        label, hidden, episode = failed, last_before_work | before_averted, np.arange(len(failed))
    else:
        broken = _aftermath(readings, events, life, failed, reach)
        label, failed, run = label & ~broken, failed & ~broken, np.where(broken, -1, run)
        watched_for = time.groupby(life).transform("max") - time
        hidden = before_work | broken | (watched_for < reach).to_numpy()
        stretch = failure.where(label, time.dt.floor(pd.Timedelta(reach)))
        episode = _numbered(time.groupby([device, label, stretch]))
    known, lead = label | ~hidden, (failure - time).dt.total_seconds().where(label).to_numpy()
    return TrainingSet(
        definition, readings, inputs, device, life, failed, label, known, episode, lead, run, trends
    )


def _numbered(groups: "SeriesGroupBy[Any, Any]") -> Ints:
    return np.asarray(groups.ngroup(), dtype=np.intp)


def _aftermath(
    readings: pd.DataFrame, events: pd.DataFrame, life: Ints, failed: Mask, horizon: timedelta
) -> Mask:
    """Readings of a machine that has failed and not been mended: neither healthy nor a warning.

    Where most failures end a life, the odd machine that reports on is still broken. Elsewhere
    machines evidently recover with no work logged, so only one horizon is set aside.
    """
    failure = last_event(readings, events, "failure")
    mended = last_event(readings, events, "repair", "renewal") >= failure
    life_start = readings["time"].groupby(life).transform("min")
    broken = (failure >= life_start) & ~mended
    ends_life = np.diff(life, append=-1) != 0
    if 2 * np.count_nonzero(failed & ends_life) <= np.count_nonzero(failed):
        broken &= readings["time"] - failure <= horizon
    return broken.to_numpy()
