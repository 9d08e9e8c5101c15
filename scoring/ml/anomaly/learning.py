"""Learns a baseline from healthy running."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from scoring.ml.anomaly.baseline import (
    Baseline,
    Deviations,
    Expectation,
    Gauge,
    Yardstick,
    average_alike,
    compress,
)
from scoring.ml.anomaly.head import Setup
from scoring.ml.anomaly.screening import Traits, is_learnable, screen
from scoring.ml.anomaly.signals import Layout, Signals
from scoring.ml.anomaly.zones import Place, Zones
from scoring.ml.arrays import Floats, Mask

MIN_OWN_READINGS = 300  # For a device to have a baseline of its own.
FOLDS = 5
UNHEARD_OF = 3  # In a yardstick's units.
LEVEL_DOUBT = 0.25  # The variance of a level, in squared sigmas, learned from just one window.
UNIT_QUANTILE = 0.95
ZONE_PRIOR = 20  # Readings' worth of belief that a zone is like the rest.
SHRINKAGE = 0.02  # Features that repeat each other must not make their rounding errors count.

# How wrong an expectation may be, a whole range beyond the zones. These were set by learning one
# range of healthy speeds and scoring another.
SLOPE_DOUBT = 0.15  # As a share of the slope.
BEND_DOUBT = 6  # As a multiple of the bends inside the range.
SPREAD_DOUBT = 2  # As a multiple of how much the spread varied inside it.
GENERAL_DOUBT = 0.5  # In sigmas: of the features together.
LONE_DOUBT = 0.6  # In sigmas: of each feature on its own.


class Learned(NamedTuple):
    baseline: Baseline
    rows: Signals  # Those that it was learned from.
    held_out: Deviations  # Of those rows, each from a baseline fitted without its stretch.


def running(layout: Layout, setup: Setup, signals: Signals) -> Signals:
    """The readings that a baseline can learn from, in order of device and time."""
    is_known = ~np.isnan(signals.operating).any(axis=1) & ~np.isnan(signals.values).all(axis=1)
    signals = signals[is_known & ~setup.is_stopped(layout, signals)]
    return signals[np.lexsort((signals.seconds, signals.device))]


def before_fault(layout: Layout, run: Signals, window: int) -> Signals:
    """One device's history, without its end if a severe fault was growing there.

    Nobody has vouched for a first import, and it may well end in the trouble that prompted it.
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


def learn_baseline(layout: Layout, healthy: Signals, window: int) -> Learned:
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
        is_fair = ~found.is_outside | (found.distances[:, :2].max(axis=1) < UNHEARD_OF)
        held_out.put(rows[is_fair], found[is_fair])
    units = np.array([_unit(distances) for distances in held_out.distances.T])
    for measure, unit in zip(baseline.measures, units.tolist(), strict=True):
        measure.unit *= unit
    held_out.distances[:] /= units
    # A short period has not shown how still the levels stay, and no fold of it can tell.
    for measure in baseline.lasting, baseline.worst:
        measure.unit *= float(np.sqrt(1 + LEVEL_DOUBT * window**2 / len(healthy)))
    return Learned(baseline, healthy, held_out)


def _fit(layout: Layout, healthy: Signals, traits: Traits, window: int) -> Baseline:
    zones = Zones.of(layout, healthy.operating)
    place = zones.locate(layout, healthy.operating)
    levels = compress(healthy.values, traits.knee)
    coefficients = place.regress(levels)
    local, overall = _spreads(place, levels - place.basis @ coefficients, traits)
    spreads = np.maximum(local, overall) * traits.is_judged
    period = float(healthy.seconds.min()), float(healthy.seconds.max())
    expectation = Expectation(zones, traits.knee, coefficients, spreads, traits.drift, period)

    sigmas = expectation.sigmas(place, healthy)
    steady = traits.is_judged & (traits.drift == 0)
    noise = _covariance(sigmas, steady, len(sigmas), np.eye(len(steady)))
    unevenness = np.ptp(local, axis=0) / overall * steady
    error = _extrapolation_error(expectation, noise, unevenness)
    sudden = _yardstick(noise, error, sigmas)
    sigmas = sudden.complete(sigmas)
    projected = sudden.project(sigmas, place.strain)
    averages = average_alike(sigmas, projected, healthy.earlier(window - 1))
    averaged = _covariance(averages, steady, len(sigmas) / window, noise)
    lasting, worst = _yardstick(averaged, error, averages), Gauge(np.diag(averaged), np.diag(error))
    return Baseline(expectation, sudden, lasting, worst, traits.required, len(healthy))


def _spreads(place: Place, residuals: Floats, traits: Traits) -> tuple[Floats, Floats]:
    """Each feature's spread in each zone, and over all."""
    known, squares = ~np.isnan(residuals), np.nan_to_num(residuals) ** 2
    overall = np.maximum(squares.sum(axis=0) / np.maximum(known.sum(axis=0), 1), traits.floor**2)
    local = (place.weights.T @ squares + ZONE_PRIOR * overall) / (
        place.weights.T @ known + ZONE_PRIOR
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
    bends = BEND_DOUBT * (offsets - offsets.mean(axis=0)) / np.sqrt(len(offsets))
    spread = np.where(expectation.is_judged, expectation.spreads.mean(axis=0), np.inf)
    trends = np.vstack([bends, SLOPE_DOUBT * slopes]) / spread
    growth = SPREAD_DOUBT * unevenness
    shares = GENERAL_DOUBT**2 + LONE_DOUBT**2 * np.eye(len(noise)) + np.outer(growth, growth)
    return trends.T @ trends + noise * shares


def _yardstick(covariance: Floats, error: Floats, sigmas: Floats) -> Yardstick:
    doubt, axes = eigh(error, covariance)
    yardstick = Yardstick(axes, doubt.clip(0))
    yardstick.unit = _unit(yardstick.distance(yardstick.complete(sigmas), np.zeros(len(sigmas))))
    return yardstick


def _unit(distances: Floats) -> float:
    return max(float(np.quantile(distances, UNIT_QUANTILE)), 1e-3)
