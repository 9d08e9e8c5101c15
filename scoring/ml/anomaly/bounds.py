"""Judges what has no spread to be measured by: constant channels, and the rises of counters."""

import numpy as np
import pandas as pd
from msgspec import Struct

from scoring.ml.anomaly.signals import FeatureLayout, Signals
from scoring.ml.core.arrays import Floats, Ints, Mask

MIN_VALUES = 30
CONSTANT_TOLERANCE = 0.01  # Of its value.
BLIP_SHARE = 0.005
RISE_QUANTILE = 0.9995
RISE_MARGIN = 1.5
SEVERE_RISE = 10  # Times its bound.


class Rise(Struct):
    """The most that a counter rises when healthy."""

    latest: float  # Since the previous reading.
    lately: float  # Over the latest few.


class Bounds(Struct):
    """By a feature's place in the layout."""

    constants: dict[int, float] = {}
    counters: dict[int, Rise] = {}
    states: dict[int, float] = {}  # The constant categories, by their place among the states.

    def switched(self, signals: Signals) -> Mask:
        usual = np.full(signals.states.shape[1], np.nan)
        usual[[*self.states]] = [*self.states.values()]
        return np.abs(signals.states - usual) > 0

    def excess(self, signals: Signals, earlier: Ints, step: float) -> tuple[Floats, Floats]:
        """Above 1 for each value that is out of bounds; and each such counter's rise."""
        found, risen = np.zeros(signals.values.shape), np.zeros(signals.values.shape)
        if self.constants:
            columns, usual = [*self.constants], np.array([*self.constants.values()])
            moved = np.abs(signals.values[:, columns] - usual)
            # Without a spread nobody can say how grave a move is, so it stays under 2.
            size = 1 + moved / (moved + np.abs(usual) + 1e-300)
            found[:, columns] = np.where(moved > CONSTANT_TOLERANCE * np.abs(usual), size, 0)
        if self.counters:
            columns = [*self.counters]
            most = np.array([[rise.latest, rise.lately] for rise in self.counters.values()]).T
            both, counted = _rises(signals.values[:, columns], signals.seconds, earlier, step)
            # For a counter that never rose, one count is the unit.
            times = np.where(most[:, None] > 0, both / most[:, None].clip(1e-300), 1 + both)
            times[1] = times[1].clip(max=SEVERE_RISE / 2)  # One burst stays in it for long.
            found[:, columns] = np.where(both[0] > 0, times.max(axis=0), 0)
            risen[:, columns] = np.where(times[0] > 1, *counted)
        return found, risen


def learn_bounds(layout: FeatureLayout, healthy: Signals, window: int, step: float) -> Bounds:
    counters = np.flatnonzero(has_enough(healthy.values) & layout.is_counter).tolist()
    totals = _without_glitches(healthy, counters)
    rises, _ = _rises(totals, healthy.seconds, healthy.earlier(window - 1), step)
    most = RISE_MARGIN * np.quantile(rises, RISE_QUANTILE, axis=1, method="higher")
    return Bounds(
        {n: usual for n, usual in constants_of(healthy.values).items() if n not in counters},
        {column: Rise(*rise) for column, rise in zip(counters, most.T.tolist(), strict=True)},
        constants_of(healthy.states),
    )


def has_enough(values: Floats) -> Mask:
    return np.count_nonzero(~np.isnan(values), axis=0) >= MIN_VALUES


def constants_of(values: Floats) -> dict[int, float]:
    """The columns that have one value, but for a few blips, and that value."""
    table = pd.DataFrame(values)
    usual = table.median()
    is_constant = has_enough(values) & (table.eq(usual).sum() >= (1 - BLIP_SHARE) * table.count())
    return {column: float(usual[column]) for column in np.flatnonzero(is_constant).tolist()}


def _without_glitches(signals: Signals, columns: list[int]) -> Floats:
    """A dropout to zero or a spike, after which the count goes on, would be learned as a rise."""
    totals = pd.DataFrame(signals.values[:, columns])
    nonzero = totals.where(totals != 0).groupby(signals.device)
    totals = totals.mask((totals == 0) & (nonzero.ffill() <= nonzero.bfill()))
    before, after = (totals.groupby(signals.device).shift(by) for by in (1, -1))
    return totals.mask((before <= after) & ((totals < before) | (totals > after))).to_numpy(float)


def _rises(totals: Floats, seconds: Floats, earlier: Ints, step: float) -> tuple[Floats, Floats]:
    """Since the latest and the oldest earlier total: at the usual cadence, and as counted.

    A reset is no rise, and neither is the return from a dropout to zero.
    """
    paced, counted = np.full((2, 2, *totals.shape), np.nan)
    has_counted = np.zeros(totals.shape, dtype=bool)
    for lag in range(len(earlier), 0, -1):
        rows = earlier[lag - 1]
        then = np.where(rows[:, None] >= 0, totals[rows], np.nan)
        rise = totals - then
        # A counter counts on through a gap in the readings.
        pace = rise / np.fmax(lag, (seconds - seconds[rows]) / step)[:, None]
        is_latest = ~np.isnan(rise) & ~((then == 0) & has_counted)
        is_oldest = np.isnan(paced[1]) & (then != 0)
        paced = np.where([is_latest, is_oldest], [pace, pace * lag], paced)
        counted = np.where([is_latest, is_oldest], rise, counted)
        has_counted |= (then > 0) & (rise >= 0)
    return np.fmax(paced, 0), np.fmax(counted, 0)
