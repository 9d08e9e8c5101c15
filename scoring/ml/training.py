"""Fits every head that a history supports."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pandas as pd

from fleet.definitions import parse_definition
from fleet.jobs.progress import Progress, silently
from scoring.ml.anomaly.head import Choice
from scoring.ml.anomaly.training import train_anomaly
from scoring.ml.core.errors import CannotLearnError
from scoring.ml.life.training import train_life
from scoring.ml.model import Model
from scoring.ml.report import Report
from scoring.ml.risk.training import train_risk
from scoring.ml.training_context import TrainingContext


class AnomalyPlan(NamedTuple):
    healthy: Iterable[pd.DataFrame] | None = None  # In parts. By default, all the readings.
    choice: Choice = Choice()
    is_demanded: bool = False  # Fit it even beside a risk head, and fail if it cannot be fitted.


def train(
    type_source: str,
    readings: pd.DataFrame,
    events: pd.DataFrame,
    seed: int = 0,
    progress: Progress = silently,
    anomaly: AnomalyPlan = AnomalyPlan(),  # noqa: B008 (it is immutable)
) -> tuple[Model, Report]:
    if readings.empty:
        raise CannotLearnError("There are no readings of this type yet. Import some, then train.")
    context = TrainingContext(
        parse_definition(type_source), readings, events, seed, anomaly.healthy
    )
    model = Model(type_source=type_source)
    report = Report(readings=len(readings), devices=readings["device"].nunique())

    @contextmanager
    def attempt(share: float, step: str) -> Iterator[None]:
        progress(share, step)
        try:
            yield
        except CannotLearnError as lack:
            report.notes.append(str(lack))

    with attempt(0.2, "Fitting the risk of failure"):
        model.risk, report.risk = train_risk(context)
    with attempt(0.6, "Fitting the remaining life"):
        model.life, report.life = train_life(context)
    # A risk head already reviews what is unlike its training, but it cannot see into waveforms.
    if anomaly.is_demanded or not model.risk or context.definition.has_waveforms:
        with attempt(0.8, "Learning healthy running"):
            model.anomaly, report.anomaly = train_anomaly(context, anomaly.choice)
    if not model.heads or (anomaly.is_demanded and not model.anomaly):
        raise CannotLearnError(" ".join([report.notes[-1], *report.notes[:-1]]))
    if any(head.past(context.definition).span for head in model.heads):
        model.trends = context.data.trends
    return model, report
