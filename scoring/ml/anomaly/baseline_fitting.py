"""Learns a baseline from healthy running."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from scoring.ml.anomaly.baseline import (
    Baseline,
    Deviations,
    Expectation,
    Mahalanobis,
    MaxZScore,
    average_alike,
    compress,
)
from scoring.ml.anomaly.head import Setup
from scoring.ml.anomaly.screening import Traits, is_learnable, screen
from scoring.ml.anomaly.signals import FeatureLayout, Signals
from scoring.ml.anomaly.zones import ZonePosition, Zones
from scoring.ml.core.arrays import Floats, Mask

MIN_OWN_READINGS = 300  # For a device to have a baseline of its own.
FOLDS = 5
OUTLYING_DISTANCE = 3  # In the distance's unit.
LEVEL_VARIANCE = 0.25  # The variance of a level, in squared sigmas, learned from just one window.
UNIT_QUANTILE = 0.95
ZONE_PRIOR = 20  # Readings' worth of belief that a zone is like the rest.
SHRINKAGE = 0.02  # Features that repeat each other must not make their rounding errors count.

# How wrong an expectation may be, a whole range beyond the zones. These were set by learning one
# range of healthy speeds and scoring another.
SLOPE_ERROR = 0.15  # As a share of the slope.
BEND_ERROR = 6  # As a multiple of the bends inside the range.
SPREAD_ERROR = 2  # As a multiple of how much the spread varied inside it.
SHARED_ERROR = 0.5  # In sigmas: of the features together.
OWN_ERROR = 0.6  # In sigmas: of each feature on its own.


class Learned(NamedTuple):
    baseline: Baseline
    rows: Signals  # Those that it was learned from.
    held_out: Deviations  # Of those rows, each from a baseline fitted without its stretch.


def running(layout: FeatureLayout, setup: Setup, signals: Signals) -> Signals:
    """The readings that a baseline can learn from, in order of device and time."""
    is_known = ~np.isnan(signals.operating).any(axis=1) & ~np.isnan(signals.values).all(axis=1)
    signals = signals[is_known & ~setup.is_stopped(layout, signals)]
    return signals[np.lexsort((signals.seconds, signals.device))]


def before_fault(layout: FeatureLayout, run: Signals, window: int) -> Signals:
    """One device's history, without its end if a severe fault was growing there.

    Nobody has called a first import healthy, and it may well end in the trouble that prompted it.
    """
    early = run[np.arange(len(run) // 2)]
    if len(early) < MIN_OWN_READINGS // 2:
        return run
    traits, usual = screen(early, Zones.of(layout, early.operating).locate(layout, early.operating))
    found = _fit(layout, early[usual], traits, window).compare(layout, run, run.earlier(window - 1))
    is_severe = found.is_severe & ~found.is_outside
    if not is_severe[-window:].all():
        return run
    is_normal = found.distances[:, 1] <= 1
    return run[np.arange(max(len(early), np.flatnonzero(is_normal).max(initial=0) + 1))]


def learn_baseline(layout: FeatureLayout, healthy: Signals, window: int) -> Learned:
    """`healthy` is as `running` gives it."""
    traits, usual = screen(
        healthy, Zones.of(layout, healthy.operating).locate(layout, healthy.operating)
    )
    healthy = healthy[usual]
    baseline = _fit(layout, healthy, traits, window)

    # Neighbours in time are alike, so only whole stretches show how fresh readings will score.
    everything, earlier = np.arange(len(healthy)), healthy.earlier(window - 1)
    held_out = baseline.compare(layout, healthy, earlier)
    for rows in np.array_split(everything, FOLDS):
        rest = healthy[np.delete(everything, rows)]
        seen = traits._replace(is_judged=traits.is_judged & is_learnable(rest.values))
        found = _fit(layout, rest, seen, window).compare(layout, healthy, earlier)[rows]
        # A mode of running that only this stretch holds would set a threshold that nothing passes.
        is_fair = ~found.is_outside | (found.distances[:, :2].max(axis=1) < OUTLYING_DISTANCE)
        held_out.put(rows[is_fair], found[is_fair])
    units = np.array([_unit(distances) for distances in held_out.distances.T])
    for measure, unit in zip(baseline.measures, units.tolist(), strict=True):
        measure.unit *= unit
    held_out.distances[:] /= units
    # A short period has not shown how still the levels stay, and no fold of it can tell.
    for measure in baseline.lasting, baseline.worst:
        measure.unit *= float(np.sqrt(1 + LEVEL_VARIANCE * window**2 / len(healthy)))
    return Learned(baseline, healthy, held_out)


def _fit(layout: FeatureLayout, healthy: Signals, traits: Traits, window: int) -> Baseline:
    zones = Zones.of(layout, healthy.operating)
    position = zones.locate(layout, healthy.operating)
    levels = compress(healthy.values, traits.knee)
    coefficients = position.regress(levels)
    local, overall = _spreads(position, levels - position.basis @ coefficients, traits)
    spreads = np.maximum(local, overall) * traits.is_judged
    period = float(healthy.seconds.min()), float(healthy.seconds.max())
    expectation = Expectation(zones, traits.knee, coefficients, spreads, traits.drift, period)

    sigmas = expectation.sigmas(position, healthy)
    steady = traits.is_judged & (traits.drift == 0)
    noise = _covariance(sigmas, steady, len(sigmas), np.eye(len(steady)))
    unevenness = np.ptp(local, axis=0) / overall * steady
    error = _extrapolation_error(expectation, noise, unevenness)
    sudden = _mahalanobis(noise, error, sigmas)
    sigmas = sudden.complete(sigmas)
    projected = sudden.project(sigmas, position.extrapolation)
    averages = average_alike(sigmas, projected, healthy.earlier(window - 1))
    averaged = _covariance(averages, steady, len(sigmas) / window, noise)
    lasting, worst = (
        _mahalanobis(averaged, error, averages),
        MaxZScore(np.diag(averaged), np.diag(error)),
    )
    return Baseline(expectation, sudden, lasting, worst, traits.required, len(healthy))


def _spreads(position: ZonePosition, residuals: Floats, traits: Traits) -> tuple[Floats, Floats]:
    """Each feature's spread in each zone, and over all."""
    known, squares = ~np.isnan(residuals), np.nan_to_num(residuals) ** 2
    overall = np.maximum(squares.sum(axis=0) / np.maximum(known.sum(axis=0), 1), traits.floor**2)
    local = (position.weights.T @ squares + ZONE_PRIOR * overall) / (
        position.weights.T @ known + ZONE_PRIOR
    )
    return np.sqrt(local), np.sqrt(overall)


def _covariance(sigmas: Floats, steady: Mask, independent_rows: float, prior: Floats) -> Floats:
    """Drawn towards the prior's correlations, the more so the fewer rows there are."""
    filled = np.nan_to_num(sigmas) * steady
    present = np.maximum((~np.isnan(sigmas)).sum(axis=0), 1)
    seen = filled.T @ filled / np.sqrt(np.outer(present, present))
    variances = np.where(steady, np.maximum(np.diag(seen), 1e-3), 1)
    scale = np.sqrt(variances / np.diag(prior))
    shrinkage = max(SHRINKAGE, steady.sum() / (steady.sum() + independent_rows))
    covariance = (1 - shrinkage) * seen + shrinkage * prior * np.outer(scale, scale)
    np.fill_diagonal(covariance, variances)
    return covariance


def _extrapolation_error(expectation: Expectation, noise: Floats, unevenness: Floats) -> Floats:
    """The covariance of the error in expected values, a whole range beyond the zones.

    A trend may bend as it did inside the range, or have a slope that is off. A spread that was
    uneven inside may grow. No averaging of readings removes any of this.
    """
    offsets, slopes = np.split(expectation.coefficients, [len(expectation.spreads)])
    bends = BEND_ERROR * (offsets - offsets.mean(axis=0)) / np.sqrt(len(offsets))
    spread = np.where(expectation.is_judged, expectation.spreads.mean(axis=0), np.inf)
    trends = np.vstack([bends, SLOPE_ERROR * slopes]) / spread
    growth = SPREAD_ERROR * unevenness
    shares = SHARED_ERROR**2 + OWN_ERROR**2 * np.eye(len(noise)) + np.outer(growth, growth)
    return trends.T @ trends + noise * shares


def _mahalanobis(covariance: Floats, error: Floats, sigmas: Floats) -> Mahalanobis:
    extrapolation_variance, axes = eigh(error, covariance)
    measure = Mahalanobis(axes, extrapolation_variance.clip(0))
    measure.unit = _unit(measure.distance(measure.complete(sigmas), np.zeros(len(sigmas))))
    return measure


def _unit(distances: Floats) -> float:
    return max(float(np.quantile(distances, UNIT_QUANTILE)), 1e-3)
