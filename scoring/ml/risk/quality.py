"""How well a risk head does on readings that it has not seen."""

import numpy as np
from sklearn import metrics

from scoring.ml.core.arrays import Floats, Mask
from scoring.ml.core.curves import Curve
from scoring.ml.risk.head import RiskModel
from scoring.ml.risk.report import Quality


def quality_of(risk: Floats, label: Mask, weight: Floats) -> Quality | None:
    """None if the readings do not hold both outcomes."""
    if label.all() or not label.any():
        return None
    false_rate, recall, _ = metrics.roc_curve(label, risk, sample_weight=weight)
    precision, recalled, _ = metrics.precision_recall_curve(label, risk, sample_weight=weight)
    tenth = np.unique(np.minimum(10 * risk, 9).astype(int), return_inverse=True)[1]
    stated, observed = (
        np.bincount(tenth, weight * each) / np.bincount(tenth, weight) for each in (risk, label)
    )
    return Quality(
        average_precision=float(metrics.average_precision_score(label, risk, sample_weight=weight)),
        auc=float(metrics.auc(false_rate, recall)),
        brier=float(metrics.brier_score_loss(label, risk, sample_weight=weight)),
        roc=Curve.thinned(false_rate, recall),
        precision_recall=Curve.thinned(recalled[::-1], precision[::-1]),
        reliability=Curve.thinned(stated, observed),
    )


def importance(model: RiskModel, values: Floats) -> list[float]:
    """Each additive term's mean absolute log-odds."""
    return [float(np.abs(term.look_up(values)).mean()) for term in model.additive.terms]
