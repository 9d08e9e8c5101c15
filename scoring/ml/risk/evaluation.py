"""How well a risk head does on readings that it has not seen."""

import numpy as np
from msgspec import Struct
from sklearn import metrics
from sklearn.calibration import calibration_curve

from scoring.ml.arrays import Floats, Mask
from scoring.ml.risk.head import RiskModel

CURVE_POINTS = 200


class Curve(Struct):
    x: list[float]
    y: list[float]

    @classmethod
    def thinned(cls, x: Floats, y: Floats) -> "Curve":
        """Points evenly spread along the line, so that its bends survive."""
        along = np.cumsum(np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])))
        kept = np.unique(along.searchsorted(np.linspace(0, along[-1], CURVE_POINTS)))
        return cls(x[kept].round(5).tolist(), y[kept].round(5).tolist())


class Quality(Struct):
    """Over single readings, and whatever the bands."""

    average_precision: float
    auc: float
    brier: float
    roc: Curve
    precision_recall: Curve
    reliability: Curve


def quality_of(risk: Floats, label: Mask) -> Quality | None:
    """None if the readings do not hold both outcomes."""
    if label.all() or not label.any():
        return None
    false_rate, recall, _ = metrics.roc_curve(label, risk)
    precision, recalled, _ = metrics.precision_recall_curve(label, risk)
    observed, predicted = calibration_curve(label, risk, n_bins=10)
    return Quality(
        average_precision=float(metrics.average_precision_score(label, risk)),
        auc=float(metrics.auc(false_rate, recall)),
        brier=float(metrics.brier_score_loss(label, risk)),
        roc=Curve.thinned(false_rate, recall),
        precision_recall=Curve.thinned(recalled[::-1], precision[::-1]),
        reliability=Curve.thinned(predicted, observed),
    )


def importance(model: RiskModel, values: Floats) -> list[float]:
    """Each additive term's mean absolute log-odds."""
    return [float(np.abs(term.look_up(values)).mean()) for term in model.additive.terms]
