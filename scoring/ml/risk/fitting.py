"""Fits the risk head: limits and an additive model on one part, bands on another."""

from dataclasses import replace

import numpy as np

from scoring.ml.arrays import Floats, Ints
from scoring.ml.history import History
from scoring.ml.risk.bands import choose_bands
from scoring.ml.risk.boosting import fit_additive
from scoring.ml.risk.envelope import Envelope
from scoring.ml.risk.head import RiskHead, RiskModel
from scoring.ml.risk.limit_learning import learn_limits
from scoring.ml.risk.limits import risk_from_limits
from scoring.ml.risk.sample import Sample
from scoring.ml.risk.steps import fit_steps
from scoring.ml.splits import Split, folds


def fit_risk(history: History, split: Split, seed: int) -> RiskHead:
    model = fit_risk_model(history, split.fit, seed)
    calibration, test = (sample_of(model, history, rows) for rows in (split.calibrate, split.test))
    return _head(history, split, model, calibration, test)


def cross_fit_risk(history: History, split: Split, seed: int) -> tuple[RiskHead, Floats]:
    """The head, and every reading's risk by a model that was not fitted to its device.

    A fleet has many readings but few failures, too few to set a part aside for the bands. So the
    model is fitted to all but the test part, and each fold of that is scored by a model of its own.
    """
    values, risk = history.inputs.values, np.zeros(len(history.label))
    rest = np.union1d(split.fit, split.calibrate)
    model = fit_risk_model(history, rest, seed)
    risk[split.test] = model.risk(values[split.test])
    for others, fold in folds(history, rest, seed):
        risk[fold] = fit_risk_model(history, others, seed).risk(values[fold])
    calibration, test = (
        Sample.of(risk[rows], history.label[rows], history.episode[rows])
        for rows in (part[history.known[part]] for part in (rest, split.test))
    )
    return _head(history, split, model, calibration, test), risk


def fit_risk_model(history: History, rows: Ints, seed: int) -> RiskModel:
    rows, present = rows[history.known[rows]], history.inputs.present
    # A limit tells that a machine is failing, where a trend must tell how soon it will.
    foresees = history.trends and history.definition.horizon
    limits = [] if foresees else learn_limits(replace(history, inputs=present), rows, seed)
    rest = rows[risk_from_limits(limits, present.values[rows]) == 0]
    if history.trends:
        return RiskModel(limits, fit_steps(history, rest, seed))
    return RiskModel(limits, fit_additive(history.inputs[rest], history.label[rest], seed))


def sample_of(model: RiskModel, history: History, rows: Ints) -> Sample:
    rows = rows[history.known[rows]]
    return Sample.of(
        model.risk(history.inputs.values[rows]), history.label[rows], history.episode[rows]
    )


def _head(
    history: History, split: Split, model: RiskModel, calibration: Sample, test: Sample
) -> RiskHead:
    envelope = Envelope.of(history.inputs[np.union1d(split.fit, split.calibrate)])
    bands = choose_bands(calibration, history.definition.costs, history.definition.policy)
    return RiskHead(model, envelope, bands, calibration, test)
