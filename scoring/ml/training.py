"""Fits every head that a history supports."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd
from msgspec import Struct

from fleet.definitions import Definition, parse_definition
from scoring.ml.anomaly.fitting import AnomalyReport, fit_anomaly
from scoring.ml.anomaly.head import Choice
from scoring.ml.anomaly.signals import Layout
from scoring.ml.errors import CannotLearnError
from scoring.ml.events import next_event
from scoring.ml.forecaster_fitting import ForecasterReport, fit_forecaster
from scoring.ml.model import Model
from scoring.ml.progress import Progress, silently

UNWELL_READINGS = 20  # Before a failure, for a type that has no horizon.


class Report(Struct):
    readings: int
    devices: int
    forecaster: ForecasterReport | None
    anomaly: AnomalyReport | None
    notes: list[str]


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
    definition = parse_definition(type_source)
    model = Model(type_source=type_source)
    report = Report(len(readings), readings["device"].nunique(), None, None, notes=[])
    try:
        model.forecaster, report.forecaster = fit_forecaster(
            definition, readings, events, seed, progress
        )
    except CannotLearnError as lack:
        report.notes.append(str(lack))

    # A risk head already reviews what is unlike its training, but it cannot see into waveforms.
    if anomaly.is_demanded or not model.forecaster or Layout(definition).waveforms:
        progress(0.9 if model.forecaster else 0.2, "Learning healthy running")
        parts = [readings] if anomaly.healthy is None else anomaly.healthy
        healthy = (_away_from_failures(definition, part, events) for part in parts)
        try:
            model.anomaly, report.anomaly = fit_anomaly(definition, healthy, anomaly.choice, seed)
        except CannotLearnError as lack:
            report.notes.append(str(lack))
            if anomaly.is_demanded or not model.forecaster:
                raise CannotLearnError(" ".join(reversed(report.notes))) from None
    return model, report


def _away_from_failures(
    definition: Definition, readings: pd.DataFrame, events: pd.DataFrame
) -> pd.DataFrame:
    if events.empty:
        return readings
    notice = next_event(readings, events, "failure", "averted") - readings["time"]
    return readings[~(notice <= (definition.horizon or UNWELL_READINGS * definition.cadence))]
