"""Puts features on one scale, for methods that weigh them against each other."""

import numpy as np
from msgspec import Struct

from scoring.ml.core.arrays import Floats
from scoring.ml.features.inputs import Inputs


class Axis(Struct):
    """A number, centred and scaled; or whether a category has one value."""

    column: int
    code: float | None
    mean: float = 0.0
    spread: float = 1.0
    bounds: tuple[float, float] | None = None  # A value outside them counts as the nearer one.

    def place(self, values: Floats) -> Floats:
        x = values[:, self.column]
        if self.code is not None:
            x = np.where(np.isnan(x), np.nan, x == self.code)
        return ((np.clip(x, *self.bounds) if self.bounds else x) - self.mean) / self.spread


def axes_of(sample: Inputs, columns: list[int], min_known_share: float) -> list[Axis]:
    """For those of the columns that vary, and have a value often enough."""
    axes = []
    for column in columns:
        values = sample.values[:, column]
        known = values[~np.isnan(values)]
        if len(known) < min_known_share * len(values) or not np.ptp(known):
            continue
        if sample.features[column].categories:
            axes += [Axis(column, code) for code in np.unique(known).tolist()]
        else:
            axes.append(Axis(column, None, float(known.mean()), float(known.std()) or 1))
    return axes


def place_on(axes: list[Axis], values: Floats) -> Floats:
    return np.column_stack([axis.place(values) for axis in axes])
