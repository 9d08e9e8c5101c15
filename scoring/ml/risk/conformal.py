"""The risks below which a reading may be called clear, by split conformal prediction."""

import warnings

import numpy as np
from mapie.classification import SplitConformalClassifier
from sklearn.base import ClassifierMixin

from scoring.ml.core.arrays import Floats
from scoring.ml.core.held_out import HeldOutModels
from scoring.ml.risk.head import ConformalCut

MISS_RATES = np.arange(1, 501) / 1_000  # All that a type's policy may ask for.


class RiskClassifier(ClassifierMixin, HeldOutModels):  # type: ignore[misc]
    """Class 0 is failure."""

    classes_ = np.array([0, 1])

    def predict_proba(self, x: Floats) -> Floats:
        risk = HeldOutModels.predict(self, x)
        return np.column_stack([risk, 1 - risk])

    def predict(self, x: Floats) -> Floats:
        return self.predict_proba(x).argmax(axis=1)


def conformal_cuts(classifier: RiskClassifier, failures: Floats) -> list[ConformalCut]:
    """For each miss rate that so many failures can promise. `failures` has one input for each.

    Calibrating on failures alone makes the promise about them. Over all readings it would be
    kept by the healthy majority, whatever became of the failures.
    """
    rates = MISS_RATES[len(failures) > 1 / MISS_RATES + 1e-6].tolist()
    if not rates:
        return []
    conformal = SplitConformalClassifier(classifier, [1 - rate for rate in rates], prefit=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*less labels")
        conformal.conformalize(failures, np.zeros(len(failures), dtype=int))
        _, sets = conformal.predict_set(failures)
    risk = classifier.predict_proba(failures)[:, 0]
    lowest_rates = {
        float(risk[is_flagged].min()): rate
        for rate, is_flagged in reversed(list(zip(rates, sets[:, 0].T, strict=True)))
    }
    return sorted(ConformalCut(rate, cut) for cut, rate in lowest_rates.items())
