"""Fits the prediction of a reading from the ones before it, by ridge regression."""

import numpy as np

from scoring.ml.anomaly.autoregression import LAGS, Autoregression, lagged
from scoring.ml.anomaly.covariance import UNIT_QUANTILE, fit_covariance, fit_mahalanobis
from scoring.ml.anomaly.screening import STRETCHES, WANDER_SHARE
from scoring.ml.core.arrays import Floats, Ints, Mask

MIN_ROWS = 100
DEPENDENT = 0.3  # The correlation with its previous value, above which a feature has a memory.
DEPENDENT_SHARE = 0.1  # Of the features.
PENALTIES = np.geomspace(1e-4, 10, 11)  # For each row.
USUAL_DISTANCE = 0.7  # About the median of the other distances, in their units.
CLOSE = 0.1  # The variance of a relation between sensors, as a share of theirs.
DRIFT_ALLOWANCE = 5  # In the drift's spreads. It grows, and a mean of squares flags at few.
CAUTION = 1.4  # Generalised cross-validation overfits unless each parameter counts for more.


def has_memory(sigmas: Floats, is_judged: Mask, previous: Ints) -> bool:
    """Whether readings that follow each other are alike enough for a prediction to help."""
    rows = np.flatnonzero(previous >= 0)
    if len(rows) < MIN_ROWS or not is_judged.any():
        return False
    now, before = (np.nan_to_num(sigmas[part][:, is_judged]) for part in (rows, previous[rows]))
    is_dependent = (now * before).sum(axis=0) > DEPENDENT * (now**2).sum(axis=0)
    return bool(is_dependent.mean() >= DEPENDENT_SHARE)


def fit_autoregression(
    sigmas: Floats, is_judged: Mask, drift: Floats, previous: Ints, error: Floats
) -> Autoregression | None:
    """`drift` is what each feature is allowed, and `error` the covariance of extrapolating."""
    past, has_past = lagged(sigmas, previous)
    is_whole = ~np.isnan(np.hstack([sigmas, past])).any(axis=1)
    rows = has_past & is_whole if (has_past & is_whole).sum() >= MIN_ROWS else has_past
    if rows.sum() < MIN_ROWS / 2:
        return None
    present, past, count = np.nan_to_num(sigmas[rows]), np.nan_to_num(past[rows]), len(drift)
    # A feature's own past comes first, so that the penalty falls only on what the others add.
    coefficients = np.zeros((LAGS * count, count))
    for column in np.flatnonzero(is_judged):
        own = column + count * np.arange(LAGS)
        coefficients[own, column] = np.linalg.lstsq(past[:, own], present[:, column])[0]
    # By principal component: two close sensors that got unlike penalties would seem to part.
    errors = present - past @ coefficients
    axes = np.linalg.eigh(errors.T @ errors)[1] * is_judged[:, None]
    coefficients += _ridge(past, errors @ axes) @ axes.T
    errors = present - past @ coefficients

    shifts = DRIFT_ALLOWANCE * drift[:, None] * _drifting_part(present, drift > 0)
    shifts = shifts @ (np.eye(count) - coefficients.reshape(LAGS, count, count).sum(axis=0))
    covariance = fit_covariance(errors, is_judged) + shifts.T @ shifts
    measure = fit_mahalanobis(covariance, error, errors)
    distances = measure.distance(errors, np.zeros(len(errors)))
    measure.unit *= max(float(np.sqrt(np.mean(distances**2))), 1e-3)
    return Autoregression(coefficients, measure, np.zeros(2), np.ones(2))


def calibrate(model: Autoregression, held_out: Floats) -> Floats:
    """Set its scale from held-out distances, and give those on that scale.

    An average of many squares varies little, so it is stretched to match the other distances.
    """
    known = held_out[held_out[:, 0] > 0] if held_out.any() else np.ones((1, 2))
    usual, high = np.quantile(known, [0.5, UNIT_QUANTILE], axis=0)
    model.units = np.maximum(high - usual, 0.01) / (1 - USUAL_DISTANCE)
    model.offsets = high - model.units
    return np.maximum(0, held_out - model.offsets) / model.units * (held_out > 0)


def _drifting_part(sigmas: Floats, drifts: Mask) -> Floats:
    """Sensors that drift together may keep a close, steady relation, which is not part of it."""
    found = np.zeros((len(drifts), len(drifts)))
    if drifts.any():
        levels = sigmas[:, drifts]
        powers, axes = np.linalg.eigh(levels.T @ levels / len(levels))
        means = [part.mean(axis=0) for part in np.array_split(levels @ axes, STRETCHES)]
        is_steady = (powers < CLOSE) & (np.var(means, axis=0) < WANDER_SHARE * powers)
        found[np.ix_(drifts, drifts)] = (
            np.eye(len(axes)) - axes[:, is_steady] @ axes[:, is_steady].T
        )
    return found


def _ridge(inputs: Floats, targets: Floats) -> Floats:
    """With the penalty for each target that generalised cross-validation prefers."""
    count, scale = len(inputs), inputs.std(axis=0).clip(1e-9)
    scaled = inputs / scale
    powers, axes = np.linalg.eigh(scaled.T @ scaled)
    moments = axes.T @ (scaled.T @ targets)
    inverses = 1 / (powers + count * PENALTIES[:, None])
    explained = (2 * inverses - powers * inverses**2) @ moments**2
    freedom = (count - CAUTION * inverses @ powers).clip(1e-3)
    best = (((targets**2).sum(axis=0) - explained) / freedom[:, None] ** 2).argmin(axis=0)
    return np.asarray(axes @ (inverses[best].T * moments) / scale[:, None])
