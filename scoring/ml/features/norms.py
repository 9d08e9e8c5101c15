"""Takes the operating point out of sensors, so that a change of job is not read as a trend."""

import numpy as np
from msgspec import Struct

from scoring.ml.core.arrays import Floats
from scoring.ml.features.axes import Axis, place_on


class Regime(Struct):
    """Near its centre, each sensor is a straight function of the operating point."""

    centre: Floats
    expected: Floats  # For each sensor.
    slopes: Floats  # For each axis and sensor.
    scale: Floats  # Brings each sensor's scatter here to its scatter over all regimes.


class Norms(Struct):
    axes: list[Axis]
    regimes: list[Regime]

    def excess(self, values: Floats, sensors: Floats) -> Floats:
        """How far each sensor is above its norm; missing where the operating point is."""
        point = place_on(self.axes, values)
        nearest = np.argmin([((point - r.centre) ** 2).sum(axis=1) for r in self.regimes], axis=0)
        excess = np.empty(sensors.shape, order="F")
        for number, regime in enumerate(self.regimes):
            rows = nearest == number
            # Not a matrix product, whose rounding depends on how many rows there are.
            offsets = (point[rows] - regime.centre).T
            shift = sum(np.outer(*axis) for axis in zip(offsets, regime.slopes, strict=True))
            excess[rows] = (sensors[rows] - regime.expected - shift) * regime.scale
        return excess
