"""Fits every head that a history supports."""

import pandas as pd
from msgspec import Struct

from fleet.definitions import parse_definition
from scoring.ml.errors import CannotLearnError
from scoring.ml.forecaster_fitting import ForecasterReport, fit_forecaster
from scoring.ml.model import Model
from scoring.ml.progress import Progress, silently


class Report(Struct):
    readings: int
    devices: int
    forecaster: ForecasterReport | None
    notes: list[str]


def train(
    type_source: str,
    readings: pd.DataFrame,
    events: pd.DataFrame,
    seed: int = 0,
    progress: Progress = silently,
) -> tuple[Model, Report]:
    if readings.empty:
        raise CannotLearnError("There are no readings of this type yet. Import some, then train.")
    definition = parse_definition(type_source)
    forecaster, findings = fit_forecaster(definition, readings, events, seed, progress)
    report = Report(len(readings), readings["device"].nunique(), findings, notes=[])
    return Model(type_source=type_source, forecaster=forecaster), report
