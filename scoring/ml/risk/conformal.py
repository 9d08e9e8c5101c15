"""The risk below which a reading may be called clear, by split conformal prediction."""

import warnings

import numpy as np
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin

from scoring.ml.core.arrays import Floats, Ints


class _GivenRisk(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Hands MAPIE risks that are already computed. Class 0 is failure, the only one calibrated."""

    def fit(self, risk: Floats, label: Ints) -> "_GivenRisk":
        self.classes_ = np.array([0, 1])
        self.n_features_in_ = 1
        return self

    def predict_proba(self, risk: Floats) -> Floats:
        return np.column_stack([risk[:, 0], 1 - risk[:, 0]])

    def predict(self, risk: Floats) -> Ints:
        return self.predict_proba(risk).argmax(axis=1)


def failures_needed(miss_rate: float) -> int:
    """The smallest calibration sample from which MAPIE will promise this rate."""
    return int(1 / min(miss_rate, 1 - miss_rate)) + 1


def conformal_cut(failure_risks: Floats, miss_rate: float) -> float:
    """A risk that at most `miss_rate` of new failures fall below, on average.

    Calibrating on failures alone makes the promise about them. Over all readings it would be
    kept by the healthy majority, whatever became of the failures.
    """
    risks = failure_risks[:, None]
    failures = np.zeros(len(risks), dtype=np.intp)
    conformal = SplitConformalClassifier(
        _GivenRisk().fit(risks, failures), confidence_level=1 - miss_rate, prefit=True
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*less labels")
        _, sets = conformal.conformalize(risks, failures).predict_set(risks)
    return float(failure_risks[sets[:, 0, 0]].min())
