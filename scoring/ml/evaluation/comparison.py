"""Compares the served method with the usual ones, by cross-validation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fleet.jobs.progress import Progress
from scoring.ml.core.arrays import Floats, Ints
from scoring.ml.evaluation.study import Standing
from scoring.ml.features.splits import folds
from scoring.ml.features.training_set import TrainingSet
from scoring.ml.risk.boosting import fit_additive
from scoring.ml.risk.fitting import fit_risk_model
from scoring.ml.risk.head import RiskModel
from scoring.ml.risk.quality import quality_of

Scorer = Callable[[Floats], Floats]
Method = Callable[[TrainingSet, Ints, int], Scorer]


def _fit_estimator(estimator: Any, data: TrainingSet, rows: Ints) -> Scorer:
    values = data.inputs.values[rows]
    used = ~np.isnan(values).all(axis=0)
    estimator.fit(values[:, used], data.label[rows])
    return lambda values: estimator.predict_proba(values[:, used])[:, 1]


def _logistic_regression(data: TrainingSet, rows: Ints, seed: int) -> Scorer:
    steps = SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1_000)
    return _fit_estimator(make_pipeline(*steps), data, rows)


def _gradient_boosting(data: TrainingSet, rows: Ints, seed: int) -> Scorer:
    return _fit_estimator(HistGradientBoostingClassifier(random_state=seed), data, rows)


def _plain_ebm(data: TrainingSet, rows: Ints, seed: int) -> Scorer:
    return RiskModel([], fit_additive(data.inputs[rows], data.label[rows], seed)).risk


def _served(data: TrainingSet, rows: Ints, seed: int) -> Scorer:
    return fit_risk_model(data, rows, seed).risk


METHODS: dict[str, Method] = {
    "Logistic regression": _logistic_regression,
    "Gradient boosting": _gradient_boosting,
    "Plain EBM": _plain_ebm,
    "Served: limits and EBM": _served,
}


def compare_methods(
    data: TrainingSet, seed: int, progress: Progress, methods: dict[str, Method] = METHODS
) -> list[Standing]:
    parts = folds(data, np.flatnonzero(data.known), seed)
    standings = []
    for number, (name, fit) in enumerate(methods.items()):
        qualities = []
        for fold, (rest, held_out) in enumerate(parts):
            progress((number + fold / len(parts)) / len(methods), f"{name}, fold {fold + 1}")
            risk = fit(data, rest, seed)(data.inputs.values[held_out])
            if quality := quality_of(risk, data.label[held_out]):
                qualities.append((quality.average_precision, quality.brier))
        precision, brier = np.array(qualities).T
        standings.append(
            Standing(name, *map(float, (precision.mean(), precision.std(), brier.mean())))
        )
    return standings
