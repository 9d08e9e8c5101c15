"""Lines readings up with life events: which led to a failure, and which share a life."""

from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy

from fleet.definitions import Definition
from scoring.ml.core.arrays import Floats, Ints, Mask
from scoring.ml.features.events import age_resets, last_event, next_event, number_lives

INSTANT = pd.Timedelta(microseconds=1)


class Labels(NamedTuple):
    """`TrainingSet` explains each."""

    life: Ints
    failed: Mask
    label: Mask
    known: Mask
    episode: Ints
    lead: Floats
    run: Ints


def label_readings(definition: Definition, readings: pd.DataFrame, events: pd.DataFrame) -> Labels:
    """The readings are sorted by device and time, and have `renewed_at`."""
    events = _into_the_life_that_ended(definition, readings, events)
    device = pd.factorize(readings["device"])[0]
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
    return Labels(life, failed, label, known, episode, lead, run)


def _into_the_life_that_ended(
    definition: Definition, readings: pd.DataFrame, events: pd.DataFrame
) -> pd.DataFrame:
    """Logs often give a failure, its replacement and the new part's first reading one time.

    Such a failure moves to just before that reading. Only a type that judges each reading for
    itself can truly fail on a new part's first, and then seldom, and with no replacement.
    """
    fresh = readings.loc[age_resets(definition, readings), ["device", "time"]]
    if fresh.empty or events.empty:
        return events
    keys = pd.MultiIndex.from_frame(events[["device", "time"]])
    is_failure = (
        (events["kind"] == "failure") & events["device"].isin(readings["device"])
    ).to_numpy()
    at_reset = keys.isin(pd.MultiIndex.from_frame(fresh))
    moves = is_failure & at_reset
    if not (definition.horizon or 2 * moves.sum() > is_failure.sum()):
        moves &= keys.isin(keys[events["kind"] == "renewal"])
    # The work at that time moves along, or the new life would seem to end in it.
    moves |= at_reset & (events["kind"] != "failure").to_numpy()
    return events.assign(time=events["time"].mask(moves, events["time"] - INSTANT))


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
