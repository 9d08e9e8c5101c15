"""Judges what has no spread to be measured by: constant channels, and the rises of counters."""

import numpy as np
from msgspec import Struct

from scoring.ml.anomaly.signals import FeatureLayout, Signals
from scoring.ml.core.arrays import Floats, Ints

MIN_VALUES = 30
CONSTANT_TOLERANCE = 0.01  # Of its value.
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
            both = np.array(_rises(signals, columns, earlier, step))
            # For a counter that never rose, one count is the unit.
            times = np.where(most[:, None] > 0, both / most[:, None].clip(1e-300), 1 + both)
            times[1] = times[1].clip(max=SEVERE_RISE / 2)  # One burst stays in it for long.
            found[:, columns] = np.where(both[0] > 0, times.max(axis=0), 0)
            risen[:, columns] = np.where(times[0] > 1, both[0], both[1])
        return found, risen


def learn_bounds(layout: FeatureLayout, healthy: Signals, window: int, step: float) -> Bounds:
    values = healthy.values
    is_known = np.count_nonzero(~np.isnan(values), axis=0) >= MIN_VALUES
    highest = np.fmax.reduce(values, axis=0)
    is_constant = is_known & ~layout.is_counter & (highest == np.fmin.reduce(values, axis=0))
    counters = np.flatnonzero(is_known & layout.is_counter).tolist()
    rises = _rises(healthy, counters, healthy.earlier(window - 1), step)
    most = RISE_MARGIN * np.quantile(rises, RISE_QUANTILE, axis=1, method="higher")
    return Bounds(
        {column: float(highest[column]) for column in np.flatnonzero(is_constant).tolist()},
        {column: Rise(*rise) for column, rise in zip(counters, most.T.tolist(), strict=True)},
    )


def _rises(
    signals: Signals, columns: list[int], earlier: Ints, step: float
) -> tuple[Floats, Floats]:
    """Since the latest and the oldest of the earlier totals. A reset is no rise."""
    totals = signals.values[:, columns]
    latest, lately = np.full(totals.shape, np.nan), np.full(totals.shape, np.nan)
    for lag, rows in enumerate(earlier, 1):
        # A counter counts on through a gap in the readings.
        steps = np.fmax(lag, (signals.seconds - signals.seconds[rows]) / step)[:, None]
        pace = np.where(rows[:, None] >= 0, totals - totals[rows], np.nan) / steps
        latest = np.where(np.isnan(latest), pace, latest)
        lately = np.where(np.isnan(pace), lately, pace * lag)
    return np.fmax(latest, 0), np.fmax(lately, 0)
