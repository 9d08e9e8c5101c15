"""Fits the risk head, and measures it on readings that it has not seen."""

import numpy as np
from msgspec import Struct
from sklearn.metrics import average_precision_score, brier_score_loss

from fleet.definitions import Costs
from scoring.ml.arrays import Mask
from scoring.ml.features import Inputs
from scoring.ml.history import History
from scoring.ml.policy import Policy
from scoring.ml.risk.bands import choose_bands
from scoring.ml.risk.boosting import as_tables, fit_booster
from scoring.ml.risk.costs import Outcome
from scoring.ml.risk.envelope import Envelope
from scoring.ml.risk.head import RiskHead
from scoring.ml.splits import Split


class RiskScores(Struct):
    average_precision: float | None
    brier: float
    at_stop: Outcome
    failures_cleared: int
    review_share: float
    saving: float


def fit_risk(history: History, split: Split, policy: Policy, seed: int) -> RiskHead:
    inputs, label = history.inputs, history.label
    additive = as_tables(fit_booster(inputs[split.fit], label[split.fit], seed))
    risk = additive.risk(additive.contributions(inputs.values[split.calibrate]))
    bands = choose_bands(risk, label[split.calibrate], history.definition.costs, policy)
    return RiskHead(additive, Envelope.of(inputs[np.union1d(split.fit, split.calibrate)]), bands)


def score_risk(head: RiskHead, inputs: Inputs, label: Mask, costs: Costs) -> RiskScores:
    risk = head.additive.risk(head.additive.contributions(inputs.values))
    stop, clear = risk >= head.bands.stop_at, risk < head.bands.clear_below
    outcome = Outcome.of(stop, label)
    return RiskScores(
        average_precision=float(average_precision_score(label, risk)) if label.any() else None,
        brier=float(brier_score_loss(label, risk, labels=[False, True])),
        at_stop=outcome,
        failures_cleared=int((clear & label).sum()),
        review_share=float((~stop & ~clear).mean()),
        saving=outcome.saving(costs),
    )
