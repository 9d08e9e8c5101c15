"""Adds history features to a model's inputs, by the same code for training and for scoring."""

from datetime import timedelta

import numpy as np
import pandas as pd
from msgspec import Struct

from fleet.definitions import Definition
from scoring.ml.core.arrays import Floats, Ints
from scoring.ml.features.events import number_lives
from scoring.ml.features.inputs import Feature, Inputs, make_inputs, wanted_rows
from scoring.ml.features.norms import Norms
from scoring.ml.features.trend_measures import Measured, TrendMeasures
from scoring.ml.features.windows import TICK, Windows, rows_before


class Trends(Struct):
    """The columns whose past is followed, as training chose them."""

    history: timedelta
    numbers: list[int]
    counters: list[int]
    loads: list[int]
    norms: Norms | None

    def features(self, definition: Definition) -> list[Feature]:
        nothing = np.zeros(0, dtype=np.intp)
        present = make_inputs(definition, pd.DataFrame())
        measures = self._measures(definition, nothing, nothing, nothing)
        return present.features + [feature for feature, _ in self._measure(measures, present)]

    def inputs(self, definition: Definition, readings: pd.DataFrame, present: Inputs) -> Inputs:
        """A row for each reading that is not just context. The readings may be in any order.

        `present` is what `make_inputs` gives for them.
        """
        order, place, life, ticks = _arrange(definition, readings)
        present = present[order]
        wanted = place[wanted_rows(readings)]
        measures = self._measures(definition, life, ticks, wanted)
        features, width = self.features(definition), len(present.features)
        values = np.empty((len(wanted), len(features)), order="F")
        values[:, :width] = present.values[wanted]
        for column, (_, measured) in enumerate(self._measure(measures, present), width):
            values[:, column] = measured
        return Inputs(features, values, measures.reaches())

    def _measures(
        self, definition: Definition, life: Ints, ticks: Ints, wanted: Ints
    ) -> TrendMeasures:
        windows = Windows(life, ticks, wanted, self.history)
        return TrendMeasures(windows, definition.cadence, self.history)

    def _measure(self, measures: TrendMeasures, present: Inputs) -> Measured:
        features, values = present.features, present.values
        numbers: Floats = values[:, self.numbers]
        if self.norms:
            numbers = self.norms.excess(values, numbers)
        for column, x in zip(self.numbers, numbers.T, strict=True):
            yield from measures.of_number(features[column], x, is_excess=bool(self.norms))
        for column in self.counters:
            yield from measures.of_counter(features[column], values[:, column])
        for column in self.loads:
            yield from measures.of_load(features[column], values[:, column])
        yield from measures.of_gaps()


def a_horizon_before(definition: Definition, readings: pd.DataFrame, rows: Ints) -> Ints:
    """For each of `rows`, the reading of its life a horizon earlier; -1 if there is none."""
    if not definition.horizon:
        return np.full(len(rows), -1)
    order, place, life, ticks = _arrange(definition, readings)
    found = rows_before(life, ticks, place[rows], definition.horizon, definition.cadence)
    return np.where(found < 0, -1, order[found])


def _arrange(definition: Definition, readings: pd.DataFrame) -> tuple[Ints, Ints, Ints, Ints]:
    """The rows by device and time, each reading's place among them, and their lives and times.

    As in an import, a device's rows without a time are one cadence apart, and of two rows for
    one time the later stands.
    """
    frame = readings.reset_index(drop=True)
    untimed = frame["time"].isna().to_numpy()
    device = 2 * pd.factorize(frame["device"])[0] + untimed
    ticks = frame["time"].to_numpy("datetime64[us]").astype(np.int64)
    if untimed.any():
        spaced = frame.groupby(device).cumcount().to_numpy() * (definition.cadence // TICK)
        ticks = np.where(untimed, spaced, ticks)
    order = np.lexsort((ticks, device))
    stands = np.ones(len(order), dtype=bool)
    stands[:-1] = (np.diff(device[order]) != 0) | (np.diff(ticks[order]) != 0)
    place = np.empty(len(order), dtype=np.intp)
    place[order] = np.cumsum(stands) - stands
    order = order[stands]
    life = number_lives(definition, frame.assign(device=device).iloc[order])
    return order, place, life, ticks[order]
