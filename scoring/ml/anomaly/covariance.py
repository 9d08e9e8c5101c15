"""Learns how features move together."""

import numpy as np
from scipy.linalg import eigh

from scoring.ml.anomaly.measures import Mahalanobis
from scoring.ml.core.arrays import Floats, Mask

UNIT_QUANTILE = 0.95
LEAST_VARIANCE = 1e-3
# Features that repeat each other must not make their rounding errors count, so none is 0.
SHRINKAGES = np.geomspace(1e-3, 1, 13)
FOLDS = 4


def fit_covariance(sigmas: Floats, is_used: Mask) -> Floats:
    """Drawn towards independence only as far as stretches that are held out ask for.

    Any more would hide a fault that breaks a close relation between two sensors.
    """
    filled = np.nan_to_num(sigmas[:, is_used])
    filled /= np.sqrt((filled**2).mean(axis=0)).clip(1e-9)
    losses, whole = np.zeros(len(SHRINKAGES)), filled.T @ filled
    for held in np.array_split(filled, FOLDS):
        powers, axes = np.linalg.eigh((whole - held.T @ held) / (len(filled) - len(held)))
        variances = (1 - SHRINKAGES[:, None]) * powers + SHRINKAGES[:, None]
        losses += (np.log(variances) + ((held @ axes) ** 2).mean(axis=0) / variances).sum(axis=1)
    return shrunk(sigmas, is_used, SHRINKAGES[losses.argmin()], np.eye(len(is_used)))


def shrunk(sigmas: Floats, is_used: Mask, shrinkage: float, prior: Floats) -> Floats:
    """The covariance, drawn towards the prior's correlations."""
    filled = np.nan_to_num(sigmas) * is_used
    present = np.maximum((~np.isnan(sigmas)).sum(axis=0), 1)
    seen = filled.T @ filled / np.sqrt(np.outer(present, present))
    variances = np.where(is_used, np.maximum(np.diag(seen), LEAST_VARIANCE), 1)
    scale = np.sqrt(variances / np.diag(prior))
    covariance = (1 - shrinkage) * seen + shrinkage * prior * np.outer(scale, scale)
    np.fill_diagonal(covariance, variances)
    return covariance


def fit_mahalanobis(covariance: Floats, error: Floats, sigmas: Floats) -> Mahalanobis:
    extrapolation_variance, axes = eigh(error, covariance)
    measure = Mahalanobis(axes, extrapolation_variance.clip(0))
    measure.unit = unit_of(measure.distance(measure.complete(sigmas), np.zeros(len(sigmas))))
    return measure


def unit_of(distances: Floats) -> float:
    return max(float(np.quantile(distances, UNIT_QUANTILE)), 1e-3)
