"""Fits the risk head: limits and an additive model on one part, bands on another."""

import numpy as np

from scoring.ml.arrays import Ints
from scoring.ml.history import History
from scoring.ml.risk.bands import choose_bands
from scoring.ml.risk.boosting import fit_additive
from scoring.ml.risk.envelope import Envelope
from scoring.ml.risk.head import RiskHead, RiskModel
from scoring.ml.risk.limit_learning import learn_limits
from scoring.ml.risk.limits import risk_from_limits
from scoring.ml.risk.sample import Sample
from scoring.ml.splits import Split


def fit_risk(history: History, split: Split, seed: int) -> RiskHead:
    model = fit_risk_model(history, split.fit, seed)
    calibration, test = (sample_of(model, history, rows) for rows in (split.calibrate, split.test))
    definition = history.definition
    return RiskHead(
        model,
        Envelope.of(history.inputs[np.union1d(split.fit, split.calibrate)]),
        choose_bands(calibration, definition.costs, definition.policy),
        calibration,
        test,
    )


def fit_risk_model(history: History, rows: Ints, seed: int) -> RiskModel:
    rows = rows[history.known[rows]]
    limits = learn_limits(history, rows, seed)
    rest = rows[risk_from_limits(limits, history.inputs.values[rows]) == 0]
    return RiskModel(limits, fit_additive(history.inputs[rest], history.label[rest], seed))


def sample_of(model: RiskModel, history: History, rows: Ints) -> Sample:
    rows = rows[history.known[rows]]
    return Sample.of(
        model.risk(history.inputs.values[rows]), history.label[rows], history.episode[rows]
    )
