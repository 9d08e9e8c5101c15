"""Decides whether a retrained model should replace the one in service."""

from datetime import datetime

import numpy as np
import pandas as pd

from scoring.ml.features.splits import three_way
from scoring.ml.features.training_set import build_training_set
from scoring.ml.model import Model
from scoring.ml.risk.costs import Outcome
from scoring.ml.risk.sample import Sample

MIN_FAILURES = 5


def should_promote(
    champion: Model,
    challenger: Model,
    readings: pd.DataFrame,
    events: pd.DataFrame,
    champion_saw_until: datetime,
    challenger_seed: int,
) -> tuple[bool, str]:
    """Whether the challenger wins, and why, on its test readings that came after the champion."""
    if not (champion.risk and challenger.risk):
        return False, "the two cannot be compared"
    data = build_training_set(challenger.definition, readings, events)
    test = three_way(data, challenger_seed).test
    is_new = (data.readings["time"] > champion_saw_until).to_numpy()
    rows = test[(is_new & data.known)[test]]
    label = data.label[rows]
    failures = len(np.unique(data.episode[rows][label]))
    if failures < MIN_FAILURES:
        return False, f"only {failures} failures are new to both, and it takes {MIN_FAILURES}"

    errors, savings = [], []
    for model, head in (champion, champion.risk), (challenger, challenger.risk):
        inputs = model.batch_of(data.readings).inputs
        risk = head.model.risk(inputs.values[rows])
        sample = Sample.of(risk, label, data.episode[rows])
        errors.append(float(np.mean((risk - label) ** 2)))
        savings.append(Outcome.at(head.bands.stop_at, sample).saving(data.definition.costs))
    return errors[1] < errors[0] and savings[1] >= savings[0], (
        f"on {failures} failures that neither had seen, its Brier score is {errors[1]:.4f} against "
        f"{errors[0]:.4f}, and it saves {savings[1]:,.0f} against {savings[0]:,.0f}"
    )
