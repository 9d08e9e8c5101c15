"""Fits every head that a history supports."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from msgspec import Struct

from fleet.definitions import parse_definition
from fleet.errors import InputError
from scoring.ml.history import History, line_up
from scoring.ml.life.fitting import NoWearError, fit_life
from scoring.ml.model import Model
from scoring.ml.policy import Policy
from scoring.ml.risk.fitting import RiskScores, fit_risk, score_risk
from scoring.ml.risk.head import Bands
from scoring.ml.splits import group_rows, three_way

MIN_FAILURES = 10
MIN_HEALTHY = 100

Progress = Callable[[float, str], None]  # The share that is done, and what comes next.


class Report(Struct):
    readings: int
    devices: int
    failures: int
    split_by: str
    bands: Bands
    test: RiskScores
    notes: list[str]


def train(
    type_source: str,
    readings: pd.DataFrame,
    events: pd.DataFrame,
    policy: Policy = Policy(),  # noqa: B008 (it is frozen)
    seed: int = 0,
    progress: Progress = lambda share, step: None,
) -> tuple[Model, Report]:
    if readings.empty:
        raise InputError("There are no readings of this type yet. Import some, then train.")
    history = line_up(parse_definition(type_source), readings, events)
    _check_can_learn(history)
    grouping = group_rows(history)
    split = three_way(history.label, grouping.groups, seed)
    if history.label[split.fit].sum() < MIN_FAILURES / 2:
        raise InputError("The failures are all at about one time. Import a longer history.")

    progress(0.2, "Fitting the risk of failure")
    risk = fit_risk(history, split, policy, seed)

    progress(0.8, "Fitting the remaining life")
    life, notes = None, []
    try:
        life = fit_life(history, np.union1d(split.fit, split.calibrate), policy.wear_out_ceiling)
    except NoWearError as reason:
        notes.append(f"There is no life estimate: {reason}.")

    test = history.inputs[split.test], history.label[split.test]
    report = Report(
        readings=len(readings),
        devices=int(history.device.max()) + 1,
        failures=int(history.failed.sum()),
        split_by=grouping.unit,
        bands=risk.bands,
        test=score_risk(risk, *test, history.definition.costs),
        notes=notes,
    )
    return Model(type_source=type_source, risk=risk, life=life), report


def _check_can_learn(history: History) -> None:
    failures, healthy = int(history.failed.sum()), int((~history.label).sum())
    if failures < MIN_FAILURES or healthy < MIN_HEALTHY:
        raise InputError(
            f"Training needs {MIN_FAILURES} recorded failures and {MIN_HEALTHY} healthy readings; "
            f"this type has {failures:,} and {healthy:,}. "
            "Import more history, with a `failure` column of 0 and 1."
        )
    if not (pd.DataFrame(history.inputs.values).nunique() > 1).any():
        raise InputError("Every channel is constant or empty, so none can tell a failure apart.")
