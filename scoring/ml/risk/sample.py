"""Risks beside their outcomes, on readings that a model was not fitted to."""

from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from scoring.ml.core.arrays import Floats, Ints, Mask

if TYPE_CHECKING:
    from scoring.ml.features.training_set import TrainingSet

EXACT_RISKS = 10_000  # The highest. Lower ones are kept in about as many groups.


class Sample(Struct):
    """Kept with the model, so that other costs can be tried without training again.

    Each list of risks rises. Without weights, each risk counts once.
    """

    risk: Floats  # Of the readings.
    failure_peaks: Floats  # Before each failure, the highest risk that left time to act.
    healthy_peaks: Floats  # The highest of each healthy episode, which one alert would cover.
    risk_weights: Floats | None = None
    healthy_weights: Floats | None = None

    @classmethod
    def of(cls, risk: Floats, label: Mask) -> "Sample":
        """Of cases that each stand for themselves."""
        return cls(np.sort(risk), np.sort(risk[label]), np.sort(risk[~label]))

    @classmethod
    def of_rows(cls, data: "TrainingSet", rows: Ints, risk: Floats) -> "Sample":
        """`risk` is for `rows`, which must be known."""
        label, episode = data.label[rows], data.episode[rows]
        failures, _ = peaks((risk * data.is_timely[rows])[label], episode[label])
        healthy, shares = peaks(risk[~label], episode[~label], data.episode_share[rows][~label])
        risks, risk_weights = _grouped(risk, data.weight[rows])
        healthy, healthy_weights = _grouped(healthy, shares)
        return cls(risks, np.sort(failures), healthy, risk_weights, healthy_weights)

    @property
    def readings(self) -> int:
        return self.readings_from(0)

    def readings_from(self, cut: float) -> int:
        return _count_from(self.risk, self.risk_weights, cut)

    def failures_from(self, cut: float) -> int:
        return _count_from(self.failure_peaks, None, cut)

    def false_alarms_from(self, cut: float) -> int:
        return _count_from(self.healthy_peaks, self.healthy_weights, cut)

    def lowest_cut_for(self, readings: float, below: float) -> float:
        """The lowest cut with no more than so many readings from it up to `below`."""
        is_below = self.risk < below
        weights = np.ones(len(self.risk)) if self.risk_weights is None else self.risk_weights
        too_many = np.cumsum(weights[is_below][::-1]).searchsorted(readings, "right")
        if too_many == is_below.sum():
            return 0.0
        return float(np.nextafter(self.risk[is_below][::-1][too_many], 1))


def peaks(values: Floats, episode: Ints, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Each episode's highest value, and the sum of its rows' weights."""
    episodes, place = np.unique(episode, return_inverse=True)
    highest = np.full(len(episodes), -np.inf)
    np.maximum.at(highest, place, values)
    return highest, np.bincount(place, weights, len(episodes)).astype(float)


def _grouped(risk: Floats, weight: Floats) -> tuple[Floats, Floats | None]:
    order, low = np.argsort(risk), max(0, len(risk) - EXACT_RISKS)
    if not low and np.allclose(weight, 1):
        return risk[order], None
    starts = np.union1d(np.arange(0, low, low // EXACT_RISKS + 1), np.arange(low, len(risk)))
    return np.maximum.reduceat(risk[order], starts), np.add.reduceat(weight[order], starts).round(3)


def _count_from(risks: Floats, weights: Floats | None, cut: float) -> int:
    first = int(risks.searchsorted(cut))
    return len(risks) - first if weights is None else round(weights[first:].sum())
