"""Trains the anomaly head and measures it, or says what the history lacks."""

import pandas as pd

from fleet.definitions import Definition
from scoring.ml.anomaly.fitting import fit_anomaly
from scoring.ml.anomaly.head import AnomalyHead, Choice
from scoring.ml.anomaly.report import AnomalyReport
from scoring.ml.features.events import next_event
from scoring.ml.features.inputs import wanted_rows
from scoring.ml.training_context import TrainingContext

UNWELL_READINGS = 20  # Before a failure, for a type that has no horizon.


def train_anomaly(context: TrainingContext, choice: Choice) -> tuple[AnomalyHead, AnomalyReport]:
    parts = (
        (part[wanted_rows(part)] for part in context.history)
        if context.healthy is None
        else context.healthy
    )
    healthy = (_away_from_failures(context.definition, part, context.events) for part in parts)
    return fit_anomaly(context.definition, healthy, choice, context.seed)


def _away_from_failures(
    definition: Definition, readings: pd.DataFrame, events: pd.DataFrame
) -> pd.DataFrame:
    if events.empty:
        return readings
    notice = next_event(readings, events, "failure", "averted") - readings["time"]
    return readings[~(notice <= (definition.horizon or UNWELL_READINGS * definition.cadence))]
