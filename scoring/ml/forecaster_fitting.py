"""Fits the heads that learn from recorded failures."""

from collections import Counter

import numpy as np
import pandas as pd
from msgspec import Struct

from fleet.definitions import Definition
from scoring.ml.errors import CannotLearnError
from scoring.ml.forecaster import Forecaster
from scoring.ml.history import History, line_up
from scoring.ml.life.fitting import NoWearError, fit_life
from scoring.ml.life.intervals import FixedInterval, fixed_intervals
from scoring.ml.life.report import LifeReport, report_life
from scoring.ml.progress import Progress
from scoring.ml.risk.evaluation import Quality, importance, measure
from scoring.ml.risk.fitting import fit_risk
from scoring.ml.splits import FOLDS, Split, group_rows, three_way

MIN_FAILURES = 10
MIN_HEALTHY = 100
MAX_MODES = 12


class ForecasterReport(Struct):
    failures: int
    healthy_readings: int
    failure_modes: dict[str, int]
    split_by: str
    quality: Quality | None
    importance: list[float]
    life: LifeReport | None
    fixed_intervals: list[FixedInterval]
    notes: list[str]


def fit_forecaster(
    definition: Definition,
    readings: pd.DataFrame,
    events: pd.DataFrame,
    seed: int,
    progress: Progress,
) -> tuple[Forecaster, ForecasterReport]:
    """A risk head, and a life head if the history supports one."""
    history = learnable_history(definition, readings, events)
    split = three_way(history, seed)
    progress(0.2, "Fitting the risk of failure")
    forecaster, notes = fit_heads(history, split, seed)
    progress(0.8, "Measuring the model")
    modes = events.loc[events["kind"] == "failure", "mode"].replace("", "not recorded")
    risk, life = forecaster.risk.model, forecaster.life
    return forecaster, ForecasterReport(
        failures=int(history.failed.sum()),
        healthy_readings=int((~history.label).sum()),
        failure_modes=dict(Counter(modes.str.split(", ").explode()).most_common(MAX_MODES)),
        split_by=group_rows(history).unit,
        quality=measure(risk, history, split.test),
        importance=importance(risk, history.inputs.values[split.fit]),
        life=report_life(life, history, split) if life else None,
        fixed_intervals=fixed_intervals(history),
        notes=notes,
    )


def fit_heads(history: History, split: Split, seed: int) -> tuple[Forecaster, list[str]]:
    risk = fit_risk(history, split, seed)
    try:
        life = fit_life(history, np.union1d(split.fit, split.calibrate), risk.model.limits)
    except NoWearError as reason:
        return Forecaster(risk, None), [f"There is no life estimate: {reason}."]
    return Forecaster(risk, life), []


def learnable_history(
    definition: Definition, readings: pd.DataFrame, events: pd.DataFrame
) -> History:
    history = line_up(definition, readings, events)
    failures, healthy = int(history.failed.sum()), int((history.known & ~history.label).sum())
    if failures < MIN_FAILURES or healthy < MIN_HEALTHY:
        raise CannotLearnError(
            f"A risk model needs {MIN_FAILURES} recorded failures and {MIN_HEALTHY} healthy "
            f"readings; this type has {failures:,} and {healthy:,}. "
            "Import more history, with a `failure` column of 0 and 1."
        )
    values = pd.DataFrame(history.inputs.values)
    if not (values.max() > values.min()).any():
        raise CannotLearnError("Every channel is constant or empty, so none can tell of a failure.")
    if len(np.unique(group_rows(history).groups[history.label])) < FOLDS:
        raise CannotLearnError("The failures are all at about one time. Import a longer history.")
    return history
