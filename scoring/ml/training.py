"""Fits every head that a history supports, and replays the history to see what that is worth."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pandas as pd

from fleet.definitions import parse_definition
from fleet.jobs.progress import Progress, part_of, silently
from scoring.ml.anomaly.head import Choice
from scoring.ml.anomaly.training import beside_risk, train_anomaly
from scoring.ml.core.errors import CannotLearnError
from scoring.ml.evaluation.replay import replay, turning_point
from scoring.ml.evaluation.savings import with_cost_settings
from scoring.ml.features.history import History
from scoring.ml.life.training import train_life
from scoring.ml.model import Model
from scoring.ml.report import Replay, Report
from scoring.ml.risk.retrospective import retrospective
from scoring.ml.risk.training import train_risk, unused_failures
from scoring.ml.training_context import TrainingContext


class AnomalyPlan(NamedTuple):
    healthy: Iterable[pd.DataFrame] | None = None  # In parts. By default, the whole history.
    choice: Choice = Choice()
    is_demanded: bool = False  # Fail if it cannot be fitted.
    keeps_rate: bool = False  # The choice's rate is in service, and may be an administrator's.


def train(
    type_source: str, readings: pd.DataFrame, events: pd.DataFrame, seed: int = 0
) -> tuple[Model, Report]:
    """On frames that are in memory."""
    return train_on(type_source, History.of(parse_definition(type_source), readings, events), seed)


def train_on(
    type_source: str,
    history: History,
    seed: int = 0,
    progress: Progress = silently,
    anomaly: AnomalyPlan = AnomalyPlan(),  # noqa: B008 (it is immutable)
) -> tuple[Model, Report]:
    """`anomaly.healthy` is gone through more than once."""
    context = TrainingContext(parse_definition(type_source), history, seed, anomaly.healthy)
    model, report = fit_heads(type_source, context, part_of(progress, 0.1, 0.6), anomaly)
    if report.risk and context.definition.has_run_ups:
        report.risk.retrospective = retrospective(context.data, seed)
    del context  # Its training set makes room for that of the replay.
    progress(0.6, "Replaying the later part of the history")
    report.replay = _replay(model, history, seed, anomaly)
    return model, report


def fit_heads(
    type_source: str,
    context: TrainingContext,
    progress: Progress = silently,
    anomaly: AnomalyPlan = AnomalyPlan(),  # noqa: B008
) -> tuple[Model, Report]:
    readings, devices, *_ = context.history.extent
    if not readings:
        raise CannotLearnError("There are no readings of this type yet. Import some, then train.")
    model, report = Model(type_source=type_source), Report(readings=readings, devices=devices)

    @contextmanager
    def attempt(share: float, step: str) -> Iterator[None]:
        progress(share, step)
        try:
            yield
        except CannotLearnError as lack:
            report.notes.append(str(lack))

    with attempt(0, "Fitting the risk of failure"):
        model.risk, report.risk = train_risk(context)
        report.notes += filter(None, [unused_failures(context)])
    with attempt(0.5, "Fitting the remaining life"):
        model.life, report.life = train_life(context)
    # Always, since a risk head knows only the faults that it has seen.
    with attempt(0.8, "Learning healthy running"):
        choice = anomaly.choice
        if model.risk and not anomaly.keeps_rate:
            choice = beside_risk(choice, context.definition)
        model.anomaly, report.anomaly = train_anomaly(context, choice)
    if not model.heads or (anomaly.is_demanded and not model.anomaly):
        raise CannotLearnError(" ".join([report.notes[-1], *report.notes[:-1]]))
    if any(head.past(context.definition).span for head in model.heads):
        model.trends = context.data.trends
    return with_cost_settings(model, type_source), report  # The heads share one review budget.


def _replay(model: Model, history: History, seed: int, anomaly: AnomalyPlan) -> Replay | None:
    definition, start = model.definition, turning_point(history, has_risk=bool(model.risk))
    healthy = None if anomaly.healthy is None else History(anomaly.healthy, history.events)
    earlier = TrainingContext(
        definition, history.before(start), seed, healthy and healthy.before(start)
    )
    try:
        rehearsed, _ = fit_heads(
            model.type_source, earlier, anomaly=anomaly._replace(is_demanded=False)
        )
    except CannotLearnError:
        return None
    # A history's parts are without their waveforms, which may not fit even on the disk.
    parts = healthy if healthy and definition.has_waveforms else history
    return replay(rehearsed, earlier, parts, history.events)
