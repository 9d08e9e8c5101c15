"""Fits the explainable boosting machine."""

import warnings
from typing import Any

import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier

from scoring.ml.core.arrays import Floats, Mask
from scoring.ml.features.inputs import Inputs
from scoring.ml.risk.additive import AdditiveModel, Term

MIN_OF_EACH = 3
MAX_PAIRS = 10
FAILURES_PER_PAIR = 50  # With fewer, a pair of features learns noise.
MAX_HEALTHY_ROWS = 20_000  # Failures are what is scarce; more healthy rows only cost time.


def fit_additive(inputs: Inputs, label: Mask, seed: int) -> AdditiveModel:
    failures = int(label.sum())
    if min(failures, len(label) - failures) < MIN_OF_EACH:  # Limits may have explained them all.
        return base_rate(label)
    return as_tables(fit_booster(inputs, label, seed))


def base_rate(label: Mask) -> AdditiveModel:
    """The same risk for every reading."""
    return AdditiveModel(float(np.log((label.sum() + 0.5) / ((~label).sum() + 0.5))), [])


def fit_booster(inputs: Inputs, label: Mask, seed: int) -> Any:
    booster = ExplainableBoostingClassifier(
        feature_types=["nominal" if f.categories else "continuous" for f in inputs.features],
        interactions=min(MAX_PAIRS, int(label.sum()) // FAILURES_PER_PAIR),
        outer_bags=4,
        n_jobs=1,  # The other cores keep scoring.
        random_state=seed,
    )
    keep_share = min(1, MAX_HEALTHY_ROWS / np.count_nonzero(~label))
    kept = label | (np.random.default_rng(seed).random(len(label)) < keep_share)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing values detected")  # About its own plots.
        booster.fit(inputs.values[kept], label[kept].astype(int))
    booster.intercept_ += np.log(keep_share)  # Undoes the odds that leaving rows out has added.
    return booster


def as_tables(booster: Any) -> AdditiveModel:
    """The same function without the library, so that no upgrade can strand a stored model."""
    terms = []
    for columns, scores in zip(booster.term_features_, booster.term_scores_, strict=True):
        cuts = []
        for axis, column in enumerate(columns):
            levels = booster.bins_[column]
            axis_cuts, places = _axis(levels[min(len(columns), len(levels)) - 1])
            scores = scores.take(places, axis)
            cuts.append(axis_cuts)
        terms.append(Term(list(columns), cuts, scores))
    return AdditiveModel(float(booster.intercept_[0]), terms)


def _axis(bins: Floats | dict[str, int]) -> tuple[Floats, list[int]]:
    """An axis's cuts, and the booster's own place for each of ours. Its last is for the unseen."""
    if not isinstance(bins, dict):
        return bins, list(range(len(bins) + 2))
    places = {int(float(code)): place for code, place in bins.items()}
    count = max(places, default=-1) + 1
    return np.arange(count) + 0.5, [0, *(places.get(code, -1) for code in range(count + 1))]
