"""A baseline: what each feature should be at an operating point, and how far a reading is off."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from scoring.ml.anomaly.signals import FeatureLayout, Rows, Signals, by_pattern
from scoring.ml.anomaly.zones import MARGIN, ZonePosition, Zones
from scoring.ml.core.arrays import Floats, Ints, Mask

SEVERE_SIGMAS = 10
MAX_SIGMAS = 1e6
UNUSUAL_DISTANCE = 1.15  # In the distance's unit.
REPEATED_SHARE = 0.25  # The share of a strange reading's deviation that a later one must repeat.


class Expectation(Struct):
    zones: Zones
    knee: Floats  # Above it a feature is compared by ratio, below by difference. 0: by difference.
    coefficients: Floats  # From a place's basis to each feature.
    spreads: Floats  # For each zone and feature. 0 for a feature that is not judged.
    drift: Floats  # How far each feature wandered while healthy; 0 for a steady one.
    period: tuple[float, float]  # In seconds since 1970.

    @property
    def is_judged(self) -> Mask:
        return self.spreads[0] > 0

    def sigmas(self, position: ZonePosition, signals: Signals) -> Floats:
        """How far each value is from the expected one. NaN if missing, 0 if not judged."""
        off = compress(signals.values, self.knee) - position.basis @ self.coefficients
        return self._over_spread(off, position, signals)

    def in_units(self, position: ZonePosition, signals: Signals) -> tuple[Floats, Floats]:
        """The expected values, and `sigmas` by plain difference."""
        level = position.basis @ self.coefficients
        expected = np.where(self.knee > 0, self.knee * np.sinh(level.clip(-200, 200)), level)
        slope = np.where(self.knee > 0, np.hypot(self.knee, expected), 1)
        return expected, self._over_spread((signals.values - expected) / slope, position, signals)

    def _over_spread(self, off: Floats, position: ZonePosition, signals: Signals) -> Floats:
        # What drifted when healthy may go on at that pace, in either direction.
        start, end = self.period
        since = np.fmax(0, np.maximum(start - signals.seconds, signals.seconds - end))
        drift = self.drift * (1 + since[:, None] / max(end - start, 1e-6))
        spread = np.hypot(position.weights @ self.spreads, drift)
        found = np.divide(off, spread, out=np.zeros_like(off), where=self.is_judged)
        return found.clip(-MAX_SIGMAS, MAX_SIGMAS)


class Mahalanobis(Struct):
    """A Mahalanobis distance that allows for the error of extrapolating."""

    axes: Floats
    extrapolation_variance: Floats  # What each axis gains, a whole range beyond the zones.
    unit: float = 1  # What healthy readings that it was not fitted to seldom pass.

    def project(self, sigmas: Floats, extrapolation: Floats) -> Floats:
        return (
            sigmas
            @ self.axes
            / (self.unit * np.sqrt(1 + extrapolation[:, None] * self.extrapolation_variance))
        )

    def distance(self, sigmas: Floats, extrapolation: Floats) -> Floats:
        return np.linalg.norm(self.project(sigmas, extrapolation), axis=1)

    def complete(self, sigmas: Floats) -> Floats:
        """Fill each gap with what the other features imply, so that it adds no distance."""
        missing = np.isnan(sigmas)
        filled = np.where(missing, 0, sigmas)
        rows = np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1))
        if len(rows):
            precision = self.axes @ self.axes.T
            for gaps, members in by_pattern(missing[rows]):
                pull = precision[gaps] @ filled[rows[members]].T
                implied = -np.linalg.solve(precision[gaps][:, gaps], pull)
                filled[rows[members, None], np.flatnonzero(gaps)] = implied.T
        return filled


class MaxZScore(Struct):
    """How far the worst single feature is off. Among many, a distance would dilute it."""

    variances: Floats
    extrapolation_variance: Floats
    unit: float = 1

    def distance(self, sigmas: Floats, extrapolation: Floats) -> Floats:
        spread = np.sqrt(self.variances + extrapolation[:, None] * self.extrapolation_variance)
        return np.abs(sigmas / spread).max(axis=1) / self.unit


@dataclass(frozen=True)
class Deviations(Rows):
    """How some readings differ from their baselines."""

    expected: Floats
    plain: Floats  # The difference over the spread, as a person would work it out; NaN if missing.
    sigmas: Floats  # On the scale on which each feature is compared, and with gaps filled.
    lasting: Floats  # Each reading's sigmas, averaged with those of recent readings like it.
    beyond: Floats  # How far the operating point is outside the calibrated range.
    distances: Floats  # A column for each of a baseline's `measures`.

    @classmethod
    def blank(cls, signals: Signals) -> "Deviations":
        by_feature = (np.zeros(signals.values.shape) for _ in range(4))
        expected, plain, sigmas, lasting = by_feature
        return cls(
            expected, plain, sigmas, lasting, np.zeros(len(signals)), np.zeros((len(signals), 3))
        )

    @property
    def is_outside(self) -> Mask:
        return self.beyond > MARGIN

    @property
    def is_severe(self) -> Mask:
        return np.nan_to_num(np.abs(self.tempered(self.plain))).max(axis=1) >= SEVERE_SIGMAS

    def tempered(self, sigmas: Floats) -> Floats:
        """Smaller outside the calibrated range, where less is known."""
        return sigmas / np.hypot(1, self.beyond)[:, None]


class Baseline(Struct):
    expectation: Expectation
    sudden: Mahalanobis  # For one reading.
    lasting: Mahalanobis  # For the average of the latest few, in which a faint fault shows.
    worst: MaxZScore  # For that average too.
    required: list[int]  # Features without which a reading cannot be cleared.
    readings: int

    @property
    def measures(self) -> list[Mahalanobis | MaxZScore]:
        return [self.sudden, self.lasting, self.worst]

    def caveats(self, layout: FeatureLayout) -> tuple[list[str], list[str]]:
        """The features that it does not judge, and those that it allows to drift."""
        labels = np.array([entry.feature.label for entry in layout.features])
        expectation = self.expectation
        return labels[~expectation.is_judged].tolist(), labels[expectation.drift > 0].tolist()

    def compare(self, layout: FeatureLayout, signals: Signals, earlier: Ints) -> Deviations:
        expectation = self.expectation
        position = expectation.zones.locate(layout, signals.operating)
        expected, plain = expectation.in_units(position, signals)
        sigmas = self.sudden.complete(expectation.sigmas(position, signals))
        projected = self.sudden.project(sigmas, position.extrapolation)
        lasting = average_alike(sigmas, projected, earlier)
        distances = [np.linalg.norm(projected, axis=1)]
        distances += [
            measure.distance(lasting, position.extrapolation) for measure in self.measures[1:]
        ]
        return Deviations(
            expected, plain, sigmas, lasting, position.beyond, np.column_stack(distances)
        )


def average_alike(sigmas: Floats, projected: Floats, earlier: Ints) -> Floats:
    """A previous reading counts as normal if it is absent, or strange in a way that this is not.

    So one odd window does not taint the next ones, and a verdict clears as soon as a fault ends.
    """
    total, squared = sigmas.copy(), (projected**2).sum(axis=1)
    for rows in earlier:
        repeated = (projected * projected[rows]).sum(axis=1)
        counts = (squared[rows] < UNUSUAL_DISTANCE**2) | (repeated > REPEATED_SHARE * squared[rows])
        total += sigmas[rows] * (counts & (rows >= 0))[:, None]
    return total / (len(earlier) + 1)


def compress(values: Floats, knee: Floats) -> Floats:
    return np.where(knee > 0, np.arcsinh(values / np.where(knee > 0, knee, 1)), values)
