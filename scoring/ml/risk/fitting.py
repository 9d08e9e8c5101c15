"""Fits the risk head: limits and an additive model on one part, bands on another."""

import numpy as np

from scoring.ml.core.arrays import Floats, Ints
from scoring.ml.features.splits import Split, folds
from scoring.ml.features.training_set import TrainingSet
from scoring.ml.limits.fitting import learn_limits
from scoring.ml.limits.learned import Limit, risk_from_limits
from scoring.ml.risk.bands import choose_bands
from scoring.ml.risk.boosting import fit_additive
from scoring.ml.risk.envelope import Envelope
from scoring.ml.risk.head import RiskHead, RiskModel
from scoring.ml.risk.sample import Sample
from scoring.ml.risk.steps import fit_steps


def fit_risk(
    data: TrainingSet, split: Split, seed: int, limits: list[Limit] | None = None
) -> RiskHead:
    model = fit_risk_model(data, split.fit, seed, limits)
    calibration, test = (sample_of(model, data, rows) for rows in (split.calibrate, split.test))
    return _head(data, split, model, calibration, test)


def cross_fit_risk(
    data: TrainingSet, split: Split, seed: int, limits: list[Limit]
) -> tuple[RiskHead, Floats]:
    """The head, and every reading's risk by a model that was not fitted to its device.

    A fleet has many readings but few failures, too few to set a part aside for the bands. So the
    model is fitted to all but the test part, and each fold of that is scored by a model of its own.
    """
    values, risk = data.inputs.values, np.zeros(len(data.label))
    rest = split.all_but_test
    model = fit_risk_model(data, rest, seed, limits)
    risk[split.test] = model.risk(values[split.test])
    for others, fold in folds(data, rest, seed):
        risk[fold] = fit_risk_model(data, others, seed).risk(values[fold])
    calibration, test = (
        Sample.of(risk[rows], data.label[rows], data.episode[rows])
        for rows in (part[data.known[part]] for part in (rest, split.test))
    )
    return _head(data, split, model, calibration, test), risk


def fit_risk_model(
    data: TrainingSet, rows: Ints, seed: int, limits: list[Limit] | None = None
) -> RiskModel:
    """`limits` may be given if they were learned from these rows already."""
    limits = learn_limits(data, rows, seed) if limits is None else limits
    rows = rows[data.known[rows]]
    rest = rows[risk_from_limits(limits, data.inputs.present.values[rows]) == 0]
    if data.trends:
        return RiskModel(limits, fit_steps(data, rest, seed))
    return RiskModel(limits, fit_additive(data.inputs[rest], data.label[rest], seed))


def sample_of(model: RiskModel, data: TrainingSet, rows: Ints) -> Sample:
    rows = rows[data.known[rows]]
    return Sample.of(model.risk(data.inputs.values[rows]), data.label[rows], data.episode[rows])


def _head(
    data: TrainingSet, split: Split, model: RiskModel, calibration: Sample, test: Sample
) -> RiskHead:
    envelope = Envelope.of(data.inputs[split.all_but_test])
    bands = choose_bands(calibration, data.definition.costs, data.definition.policy)
    return RiskHead(model, envelope, bands, calibration, test)
