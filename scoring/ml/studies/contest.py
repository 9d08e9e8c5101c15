"""Decides whether a retrained model should replace the one in service."""

from datetime import datetime

import numpy as np
import pandas as pd

from scoring.ml.history import line_up
from scoring.ml.model import Model
from scoring.ml.risk.costs import Outcome
from scoring.ml.risk.sample import Sample
from scoring.ml.splits import three_way

MIN_FAILURES = 5


def contest(
    champion: Model,
    challenger: Model,
    readings: pd.DataFrame,
    events: pd.DataFrame,
    champion_saw_until: datetime,
    challenger_seed: int,
) -> tuple[bool, str]:
    """Whether the challenger wins, and why, on its test readings that came after the champion."""
    if not (champion.forecaster and challenger.forecaster):
        return False, "the two cannot be compared"
    history = line_up(challenger.definition, readings, events)
    test = three_way(history, challenger_seed).test
    is_new = (history.readings["time"] > champion_saw_until).to_numpy()
    rows = test[(is_new & history.known)[test]]
    label = history.label[rows]
    failures = len(np.unique(history.episode[rows][label]))
    if failures < MIN_FAILURES:
        return False, f"only {failures} failures are new to both, and it takes {MIN_FAILURES}"

    errors, savings = [], []
    for model, forecaster in (champion, champion.forecaster), (challenger, challenger.forecaster):
        inputs = forecaster.inputs(model.definition, history.readings)
        risk = forecaster.risk.model.risk(inputs.values[rows])
        sample = Sample.of(risk, label, history.episode[rows])
        errors.append(float(np.mean((risk - label) ** 2)))
        savings.append(
            Outcome.at(forecaster.risk.bands.stop_at, sample).saving(history.definition.costs)
        )
    return errors[1] < errors[0] and savings[1] >= savings[0], (
        f"on {failures} failures that neither had seen, its Brier score is {errors[1]:.4f} against "
        f"{errors[0]:.4f}, and it saves {savings[1]:,.0f} against {savings[0]:,.0f}"
    )
