"""Stretches of a life's past, and totals over them."""

from datetime import timedelta

import numpy as np

from scoring.ml.core.arrays import Floats, Ints, Mask

TICK = timedelta(microseconds=1)
NEARLY = 0.8  # Of a span.


class Windows:
    """Rows in order of life and time, and the windows that end at the `wanted` ones."""

    def __init__(self, life: Ints, ticks: Ints, wanted: Ints, history: timedelta) -> None:
        self.ticks, self.wanted = ticks, wanted
        self._times, rank = np.unique(ticks, return_inverse=True)
        life_offset = life.astype(np.int64) * len(self._times)
        self._keys, self._offset = life_offset + rank, life_offset[wanted]
        self._history = history
        self._starts: dict[timedelta, Ints] = {}
        self.oldest = self.start(history)

    def start(self, span: timedelta) -> Ints:
        """The first row of the same life that is at most `span` old, and within the history."""
        span = min(span, self._history)
        if span not in self._starts:
            rank = self._times.searchsorted(self.ticks[self.wanted] - span // TICK)
            self._starts[span] = self._keys.searchsorted(self._offset + rank)
        return self._starts[span]

    def since(self, rows: Ints, unit: timedelta) -> Floats:
        """The time from each of `rows` to its wanted row."""
        return (self.ticks[self.wanted] - self.ticks[rows]) / (unit // TICK)


def rows_before(life: Ints, ticks: Ints, wanted: Ints, span: timedelta, step: timedelta) -> Ints:
    """For each wanted row, that of the same life which is about `span` older; -1 if none is."""
    windows = Windows(life, ticks, wanted, span + step / 2)
    return np.where(windows.since(windows.oldest, span) >= NEARLY, windows.oldest, -1)


def totals(values: Floats, first: Ints, last: Ints, combine: np.ufunc = np.add) -> Floats:
    """Combines values[first..last] for windows in arrays of any shape. An empty window gives 0.

    Blocks of 1, 2, 4... rows are taken back from each window's end. Unlike a running sum, the
    result owes nothing to rows outside the window, so training and scoring agree to the last bit.
    """
    length, end = np.maximum(last - first + 1, 0), last + 1
    result = np.zeros(length.shape)
    blocks = np.concatenate([[0], values])  # Each ends just before its place. Place 0 adds nothing.
    for level in range(int(length.max(initial=0)).bit_length()):
        size = 1 << level
        taken = length & size
        combine(result, blocks[np.where(taken, end, 0)], out=result)
        end = end - taken
        blocks[size:] = combine(blocks[size:], blocks[:-size])
    return result


def means(values: Floats, first: Ints, last: Ints) -> Floats:
    """Of the values that are there; missing for a window that has none."""
    counted = np.concatenate([[0], np.cumsum(~np.isnan(values))])
    count = counted[last + 1] - counted[first]
    return totals(np.nan_to_num(values), first, last) / np.where(count > 0, count, np.nan)


def latest(holds: Mask) -> Ints:
    """For each row, the last one at or before it that holds; -1 if none does."""
    return np.maximum.accumulate(np.where(holds, np.arange(len(holds)), -1))
