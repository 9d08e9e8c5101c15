"""Tells a frame of readings of the work on its machines, as the server does from its records."""

import pandas as pd

from fleet.definitions import Definition
from scoring.ml.features.counters import note_origins
from scoring.ml.features.events import note_renewals

EVENT_KINDS = {"repair": "repair", "replacement": "renewal", "tool_change": "renewal"}


def with_work(definition: Definition, readings: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
    """Both have `device` and `time`. `work` also has `kind`, as in an export of actions."""
    events = work.assign(kind=work["kind"].map(EVENT_KINDS))
    readings = readings.reset_index(drop=True)
    return note_renewals(note_origins(definition, readings, events, readings), events)
