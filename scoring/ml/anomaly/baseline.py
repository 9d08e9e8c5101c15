"""A baseline: what each feature should be at an operating point, and how far a reading is off."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct, field

from scoring.ml.anomaly.autoregression import Autoregression, predecessors
from scoring.ml.anomaly.bounds import SEVERE_RISE, Bounds
from scoring.ml.anomaly.measures import Mahalanobis, MaxZScore
from scoring.ml.anomaly.signals import FeatureLayout, Rows, Signals
from scoring.ml.anomaly.zones import MARGIN, ZonePosition, Zones
from scoring.ml.core.arrays import Floats, Ints, Mask

SEVERE_SIGMAS = 10
MAX_SIGMAS = 1e6
UNUSUAL_DISTANCE = 1.15  # In the distance's unit.
REPEATED_SHARE = 0.25  # The share of a strange reading's deviation that a later one must repeat.
MAX_DRIFT = 3  # Times the drift of the healthy period. Beyond that, a slow trend is a fault.
PAUSE_STEPS = 10
COLDEST = -40  # In °C or °F. Less is a broken sensor, not a cold machine.
WARMING_SHARE = 0.05  # Of what a temperature lacks, made up over the latest few readings.
QUIETER_SIGMAS = 3
QUIETEST = 0.25  # Of the expected vibration. Less points to a sensor that has come off.


class Expectation(Struct):
    zones: Zones
    knee: Floats  # Above it a feature is compared by ratio, below by difference. 0: by difference.
    coefficients: Floats  # From a place's basis to each feature.
    spreads: Floats  # For each zone and feature. 0 for a feature that is not judged.
    drift: Floats  # How far each feature wandered while healthy; 0 for a steady one.
    period: tuple[float, float]  # In seconds since 1970.
    widest_drift: Floats | None = None  # Where the allowance for drift stops growing, if sooner.

    @property
    def is_judged(self) -> Mask:
        return self.spreads[0] > 0

    def sigmas(self, position: ZonePosition, signals: Signals) -> Floats:
        """How far each value is from the expected one. NaN if missing, 0 if not judged."""
        off = compress(signals.values, self.knee) - position.basis @ self.coefficients
        return self._over_spread(off, position, signals)

    def residuals(self, position: ZonePosition, signals: Signals) -> Floats:
        """As `sigmas`, with no allowance for drift."""
        off = compress(signals.values, self.knee) - position.basis @ self.coefficients
        spread = position.weights @ self.spreads
        found = np.divide(off, spread, out=np.zeros_like(off), where=self.is_judged)
        return found.clip(-MAX_SIGMAS, MAX_SIGMAS)

    def in_units(self, position: ZonePosition, signals: Signals) -> tuple[Floats, Floats]:
        """The expected values, and `sigmas` by plain difference."""
        level = position.basis @ self.coefficients
        expected = np.where(self.knee > 0, self.knee * np.sinh(level.clip(-200, 200)), level)
        slope = np.where(self.knee > 0, np.hypot(self.knee, expected), 1)
        return expected, self._over_spread((signals.values - expected) / slope, position, signals)

    def _over_spread(self, off: Floats, position: ZonePosition, signals: Signals) -> Floats:
        # What drifted when healthy may go on at that pace for a while, in either direction.
        start, end = self.period
        since = np.fmax(0, np.maximum(start - signals.seconds, signals.seconds - end))
        drift = self.drift * np.minimum(1 + since[:, None] / max(end - start, 1e-6), MAX_DRIFT)
        if self.widest_drift is not None:
            drift = np.minimum(drift, self.widest_drift)
        spread = np.hypot(position.weights @ self.spreads, drift)
        found = np.divide(off, spread, out=np.zeros_like(off), where=self.is_judged)
        return found.clip(-MAX_SIGMAS, MAX_SIGMAS)


@dataclass(frozen=True)
class Deviations(Rows):
    """How some readings differ from their baselines."""

    expected: Floats
    plain: Floats  # The difference over the spread, as a person would work it out; NaN if missing.
    sigmas: Floats  # On the scale on which each feature is compared, and with gaps filled.
    lasting: Floats  # Each reading's sigmas, averaged with those of recent readings like it.
    beyond: Floats  # How far the operating point is outside the calibrated range.
    widening: Floats  # How many times as wide healthy deviations are, for that reason.
    distances: Floats  # Sudden, lasting, of the worst feature, and the autoregression's two.
    excess: Floats  # Above 1 for a constant that has moved, or a counter that rises too fast.
    rises: Floats  # Of those counters.
    is_warming: Mask  # A temperature that is low, but on its way up.
    switched: Mask  # By category: it has left the one value that it had when healthy.

    @classmethod
    def blank(cls, signals: Signals) -> "Deviations":
        expected, plain, sigmas, lasting, excess, rises = np.zeros((6, *signals.values.shape))
        count = len(signals)
        beyond, widening, distances = np.zeros(count), np.ones(count), np.zeros((count, 5))
        masks = (np.zeros(like.shape, dtype=bool) for like in (signals.values, signals.states))
        return cls(
            expected, plain, sigmas, lasting, beyond, widening, distances, excess, rises, *masks
        )

    @property
    def is_outside(self) -> Mask:
        return self.beyond > MARGIN

    @property
    def is_severe(self) -> Mask:
        return self.is_far_off | (self.excess >= SEVERE_RISE).any(axis=1)

    @property
    def is_far_off(self) -> Mask:
        is_far = np.abs(self.tempered(self.plain)) >= SEVERE_SIGMAS
        return np.asarray((is_far & ~self.is_warming).any(axis=1))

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
    step: float = 1  # The usual seconds between readings.
    autoregression: Autoregression | None = None  # If readings that follow each other are alike.
    bounds: Bounds = field(default_factory=Bounds)
    may_fall: list[int] = []  # Features of which less is no fault.
    warms_up: list[int] = []  # Likewise, but only soon after a stop.

    @property
    def can_judge(self) -> bool:
        return bool(self.expectation.is_judged.any() or self.bounds.counters)

    def caveats(self, layout: FeatureLayout) -> tuple[list[str], list[str]]:
        """The features that it does not judge, and those that it allows to drift."""
        labels = np.array([entry.feature.label for entry in layout.features])
        is_judged = self.expectation.is_judged
        is_judged[[*self.bounds.constants, *self.bounds.counters]] = True
        return labels[~is_judged].tolist(), labels[self.expectation.drift > 0].tolist()

    def compare(self, layout: FeatureLayout, signals: Signals, earlier: Ints) -> Deviations:
        expectation = self.expectation
        position = expectation.zones.locate(layout, signals)
        extrapolation = position.extrapolation
        expected, plain = expectation.in_units(position, signals)
        sigmas = self.sudden.complete(expectation.sigmas(position, signals))
        projected = self.sudden.project(sigmas, extrapolation)
        lasting = average_alike(sigmas, projected, earlier)
        sudden, predicted = np.linalg.norm(projected, axis=1), np.zeros((len(signals), 2))
        if self.autoregression:
            predicted[:] = self.autoregression.distances(
                expectation.residuals(position, signals),
                sudden,
                extrapolation,
                self.predecessors(signals, earlier),
                (len(earlier) + 1) * 3 // 4,
            )
        falls = self._harmless_falls(signals.values, expected, sigmas, lasting)
        is_warming = np.zeros_like(falls)
        if self.warms_up:
            heat = plain[:, self.warms_up]
            has_risen = heat - heat[earlier[-1]] > np.maximum(1, WARMING_SHARE * -heat)
            is_warming[:, self.warms_up] = (heat < 0) & has_risen & (earlier[-1] >= 0)[:, None]
            is_cold = np.minimum(sigmas, lasting)[:, self.warms_up] < -1
            is_cold &= sigmas[:, self.warms_up] < QUIETER_SIGMAS
            is_cold &= signals.values[:, self.warms_up] > COLDEST
            falls[:, self.warms_up] = is_cold & self._has_just_started(signals, earlier)[:, None]
        if len(rows := np.flatnonzero(falls.any(axis=1))):
            for deviations in sigmas, lasting:
                kept = np.where(falls[rows], np.nan, deviations[rows])
                deviations[rows] = self.sudden.complete(kept)
            sudden[rows] = self.sudden.distance(sigmas[rows], extrapolation[rows])
            lasting[falls] = plain[falls] = predicted[rows] = 0
        averages = self.lasting.complete(np.where(falls, np.nan, lasting))
        distances = [
            sudden,
            self.lasting.distance(averages, extrapolation),
            self.worst.distance(lasting, extrapolation),
            predicted,
        ]
        expected[:, [*self.bounds.constants]] = [*self.bounds.constants.values()]
        return Deviations(
            expected,
            plain,
            sigmas,
            lasting,
            position.beyond,
            np.sqrt(1 + extrapolation * self.worst.extrapolation_variance.mean()),
            np.column_stack(distances),
            *self.bounds.excess(signals, earlier, self.step),
            is_warming,
            self.bounds.switched(signals),
        )

    def predecessors(self, signals: Signals, earlier: Ints) -> Ints:
        is_usable = ~np.isnan(signals.values[:, self.expectation.is_judged]).all(axis=1)
        return predecessors(signals.seconds, np.asarray(is_usable), earlier[0], self.step)

    def _has_just_started(self, signals: Signals, earlier: Ints) -> Mask:
        """Stopped readings come without values, and many machines send none at all."""
        before = earlier[0]
        was_off = np.isnan(signals.values[before]).all(axis=1)
        was_silent = signals.seconds - signals.seconds[before] > PAUSE_STEPS * self.step
        latest = np.vstack([np.arange(len(signals)), earlier[:-1]])
        stops, pauses = (
            (rows[latest] & (earlier >= 0)).sum(axis=0) for rows in (was_off, was_silent)
        )
        # A pause before most readings is a slower cadence.
        return (stops > 0) | (pauses > 0) & (pauses < len(earlier) / 2)

    def _harmless_falls(
        self, values: Floats, expected: Floats, sigmas: Floats, lasting: Floats
    ) -> Mask:
        """The vibrations that are lower, in readings of a machine that has become quieter."""
        found, columns = np.zeros(values.shape, dtype=bool), self.may_fall
        if columns:
            now, lately = sigmas[:, columns], lasting[:, columns]
            evidence = np.minimum(now, lately / np.sqrt(self.worst.variances[columns]))
            is_quieter = (evidence.min(axis=1) < -QUIETER_SIGMAS) & ((now + lately).sum(axis=1) < 0)
            # A single faint line of a spectrum comes near zero by chance.
            is_faint = values[:, columns] < QUIETEST * expected[:, columns]
            is_dead = is_faint & (now < -2 * QUIETER_SIGMAS)
            is_lower = (lately < 0) & (now < QUIETER_SIGMAS) | (now < -QUIETER_SIGMAS)
            found[:, columns] = is_quieter[:, None] & is_lower & ~is_dead
        return found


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
