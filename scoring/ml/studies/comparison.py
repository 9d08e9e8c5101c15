"""Compares the served method with the usual ones, by cross-validation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from scoring.ml.arrays import Floats, Ints
from scoring.ml.history import History
from scoring.ml.progress import Progress
from scoring.ml.risk.boosting import fit_additive
from scoring.ml.risk.evaluation import quality_of
from scoring.ml.risk.fitting import fit_risk_model
from scoring.ml.risk.head import RiskModel
from scoring.ml.splits import folds

Scorer = Callable[[Floats], Floats]
Method = Callable[[History, Ints, int], Scorer]


class Standing(Struct):
    method: str
    average_precision: float  # The mean over the folds.
    deviation: float
    brier: float


def _fit_estimator(estimator: Any, history: History, rows: Ints) -> Scorer:
    values = history.inputs.values[rows]
    used = ~np.isnan(values).all(axis=0)
    estimator.fit(values[:, used], history.label[rows])
    return lambda values: estimator.predict_proba(values[:, used])[:, 1]


def _logistic_regression(history: History, rows: Ints, seed: int) -> Scorer:
    steps = SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1_000)
    return _fit_estimator(make_pipeline(*steps), history, rows)


def _gradient_boosting(history: History, rows: Ints, seed: int) -> Scorer:
    return _fit_estimator(HistGradientBoostingClassifier(random_state=seed), history, rows)


def _plain_ebm(history: History, rows: Ints, seed: int) -> Scorer:
    return RiskModel([], fit_additive(history.inputs[rows], history.label[rows], seed)).risk


def _served(history: History, rows: Ints, seed: int) -> Scorer:
    return fit_risk_model(history, rows, seed).risk


METHODS: dict[str, Method] = {
    "Logistic regression": _logistic_regression,
    "Gradient boosting": _gradient_boosting,
    "Plain EBM": _plain_ebm,
    "Served: limits and EBM": _served,
}


def compare_methods(
    history: History, seed: int, progress: Progress, methods: dict[str, Method] = METHODS
) -> list[Standing]:
    parts = folds(history, np.flatnonzero(history.known), seed)
    standings = []
    for number, (name, fit) in enumerate(methods.items()):
        qualities = []
        for fold, (rest, held_out) in enumerate(parts):
            progress((number + fold / len(parts)) / len(methods), f"{name}, fold {fold + 1}")
            risk = fit(history, rest, seed)(history.inputs.values[held_out])
            if quality := quality_of(risk, history.label[held_out]):
                qualities.append((quality.average_precision, quality.brier))
        precision, brier = np.array(qualities).T
        standings.append(
            Standing(name, *map(float, (precision.mean(), precision.std(), brier.mean())))
        )
    return standings
