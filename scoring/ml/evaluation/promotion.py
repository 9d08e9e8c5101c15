"""Decides whether a retrained model should replace the one in service."""

from datetime import datetime

import numpy as np
import pandas as pd

from scoring.ml.core.arrays import Floats
from scoring.ml.features.events import note_renewals
from scoring.ml.features.history import History
from scoring.ml.features.inputs import wanted_rows
from scoring.ml.model import Model
from scoring.ml.risk.costs import Outcome
from scoring.ml.risk.head import RiskHead
from scoring.ml.risk.sample import Sample
from scoring.ml.training_context import TrainingContext

MIN_FAILURES = 5


def should_promote(
    champion: Model,
    challenger: Model,
    history: History,
    champion_saw_until: datetime,
    challenger_seed: int,
) -> tuple[bool, str]:
    """Whether the challenger wins, and why, on its test readings that came after the champion."""
    if not (champion.risk and challenger.risk):
        return False, "the two cannot be compared"
    context = TrainingContext(challenger.definition, history, challenger_seed)
    data, test = context.data, context.split.test
    is_new = (data.readings["time"] > champion_saw_until).to_numpy()
    rows = test[(is_new & data.known)[test]]
    label = data.label[rows]
    failures = len(np.unique(data.episode[rows][label]))
    if failures < MIN_FAILURES:
        return False, f"only {failures} failures are new to both, and it takes {MIN_FAILURES}"

    errors, savings = [], []
    keys = pd.MultiIndex.from_frame(data.readings.loc[rows, ["device", "time"]])
    for model, head in (champion, champion.risk), (challenger, challenger.risk):
        risk = _risks(model, head, history, keys)
        errors.append(float(np.average((risk - label) ** 2, weights=data.weight[rows])))
        outcome = Outcome.at(head.bands.stop_at, Sample.of_rows(data, rows, risk))
        savings.append(outcome.saving(data.definition.costs))
    return errors[1] < errors[0] and savings[1] >= savings[0], (
        f"on {failures} failures that neither had seen, its Brier score is {errors[1]:.4f} against "
        f"{errors[0]:.4f}, and it saves {savings[1]:,.0f} against {savings[0]:,.0f}"
    )


def _risks(model: Model, head: RiskHead, history: History, keys: pd.MultiIndex) -> Floats:
    """In the order of a training set. Each model makes its own features."""
    risks = []
    for whole in history:
        part = note_renewals(
            whole.sort_values(["device", "time"], ignore_index=True), history.events
        )
        wanted = pd.MultiIndex.from_frame(part[["device", "time"]]).isin(keys) & wanted_rows(part)
        if wanted.any():
            batch = model.batch_of(part.assign(is_context=~wanted))
            risks.append(head.model.risk(batch.inputs.values, batch.earlier))
    return np.concatenate(risks)
