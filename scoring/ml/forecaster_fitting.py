"""Fits the heads that learn from recorded failures."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
from msgspec import Struct

from fleet.definitions import Definition
from scoring.ml.errors import CannotLearnError
from scoring.ml.forecaster import Forecaster
from scoring.ml.history import History, line_up
from scoring.ml.life.fitting import NoWearError, fit_life
from scoring.ml.life.head import LifeHead
from scoring.ml.life.intervals import FixedInterval, fixed_intervals
from scoring.ml.life.report import LifeReport, report_life
from scoring.ml.progress import Progress
from scoring.ml.risk.evaluation import Quality, importance, quality_of
from scoring.ml.risk.fitting import cross_fit_risk, fit_risk
from scoring.ml.risk.head import RiskHead
from scoring.ml.splits import FOLDS, Split, group_rows, three_way
from scoring.ml.trends.backtest import backtest
from scoring.ml.trends.life_fitting import fit_trend_life
from scoring.ml.trends.look_back import look_back
from scoring.ml.trends.results import Backtest, LookBack, TrendLifeReport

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
    backtest: Backtest | None = None
    look_back: LookBack | None = None
    trend_life: TrendLifeReport | None = None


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
    if history.trends:
        head, risk = cross_fit_risk(history, split, seed)
        unseen = np.flatnonzero(history.known)
        risk = risk[unseen]
    else:
        head, unseen = fit_risk(history, split, seed), split.test[history.known[split.test]]
        risk = head.model.risk(history.inputs.values[unseen])
    progress(0.6, "Fitting the remaining life")
    forecaster, trend_life, notes = _with_life(head, history, split, seed)
    progress(0.8, "Measuring the model")
    modes = events.loc[events["kind"] == "failure", "mode"].replace("", "not recorded")
    counted_modes = Counter(mode for text in modes for mode in text.split(", "))
    life = forecaster.life
    report = ForecasterReport(
        failures=int(history.failed.sum()),
        healthy_readings=int((history.known & ~history.label).sum()),
        failure_modes=dict(counted_modes.most_common(MAX_MODES)),
        split_by=group_rows(history).unit,
        quality=quality_of(risk, history.label[unseen]),
        importance=importance(head.model, history.inputs.values[split.fit]),
        life=report_life(life, _present(history), split) if isinstance(life, LifeHead) else None,
        fixed_intervals=fixed_intervals(history),
        notes=notes,
        trend_life=trend_life,
    )
    if definition.horizon or definition.history:
        own_cuts = [head.bands.clear_below, head.bands.stop_at]
        report.backtest = backtest(history, unseen, risk, own_cuts)
        report.look_back = look_back(history, seed)
    return forecaster, report


def fit_heads(history: History, split: Split, seed: int) -> tuple[Forecaster, list[str]]:
    """On one given split, for studies that repeat it."""
    forecaster, _, notes = _with_life(fit_risk(history, split, seed), history, split, seed)
    return forecaster, notes


def _with_life(
    risk: RiskHead, history: History, split: Split, seed: int
) -> tuple[Forecaster, TrendLifeReport | None, list[str]]:
    """Life is read from trends if they tell it, or else from age and load. A note says why not."""
    doubts = []
    if history.trends:
        try:
            by_trends, report = fit_trend_life(history, seed)
            return Forecaster(risk, by_trends, history.trends), report, []
        except NoWearError as doubt:
            doubts.append(str(doubt))
    try:
        rows = np.union1d(split.fit, split.calibrate)
        by_age = fit_life(_present(history), rows, risk.model.limits)
    except NoWearError as doubt:
        note = f"There is no life estimate: {'; and '.join([*doubts, str(doubt)])}."
        return Forecaster(risk, None, history.trends), None, [note]
    return Forecaster(risk, by_age, history.trends), None, []


def _present(history: History) -> History:
    return replace(history, inputs=history.inputs.present)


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
    if not history.inputs.present.informative():
        raise CannotLearnError("Every channel is constant or empty, so none can tell of a failure.")
    if len(np.unique(group_rows(history).groups[history.label])) < FOLDS:
        raise CannotLearnError("The failures are all at about one time. Import a longer history.")
    return history
