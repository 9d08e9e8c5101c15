"""Trains the anomaly head and measures it, or says what the history lacks."""

from datetime import timedelta

import pandas as pd
from msgspec.structs import replace

from fleet.definitions import Definition
from scoring.ml.anomaly.fitting import fit_anomaly
from scoring.ml.anomaly.head import AnomalyHead, Choice
from scoring.ml.anomaly.report import AnomalyReport
from scoring.ml.anomaly.thresholds import RATES
from scoring.ml.features.events import next_event
from scoring.ml.features.inputs import wanted_rows
from scoring.ml.training_context import TrainingContext

UNWELL_READINGS = 20  # Before a failure, for a type that has no horizon.
FLAGS_BESIDE_RISK = 10  # Healthy readings of a machine in 30 days, at most.


def train_anomaly(context: TrainingContext, choice: Choice) -> tuple[AnomalyHead, AnomalyReport]:
    parts = (
        (part[wanted_rows(part)] for part in context.history)
        if context.healthy is None
        else context.healthy
    )
    healthy = (_away_from_failures(context.definition, part, context.events) for part in parts)
    return fit_anomaly(context.definition, healthy, choice, context.seed)


def beside_risk(choice: Choice, definition: Definition) -> Choice:
    """As a second line of defence it must not bury the risk head's alerts, at any cadence."""
    affordable = min(choice.rate, FLAGS_BESIDE_RISK * definition.cadence / timedelta(days=30))
    return replace(choice, rate=max((r for r in RATES if r <= affordable), default=min(RATES)))


def _away_from_failures(
    definition: Definition, readings: pd.DataFrame, events: pd.DataFrame
) -> pd.DataFrame:
    if events.empty:
        return readings
    notice = next_event(readings, events, "failure", "averted") - readings["time"]
    return readings[~(notice <= (definition.horizon or UNWELL_READINGS * definition.cadence))]
