"""Assesses readings with all that the database knows of their devices."""

import pandas as pd
from msgspec.structs import replace

from fleet.models import MachineType
from scoring.anomaly.baselines import with_baselines
from scoring.context import with_context, with_forerunners
from scoring.ml.assess import Verdict, assess
from scoring.ml.model import Model


def assess_in_context(
    machine_type: MachineType, model: Model | None, readings: pd.DataFrame
) -> list[Verdict]:
    """The frame's `device` holds ids, which are negative for devices that are not stored."""
    definition = machine_type.definition
    if model and len(readings):
        if model.look_back:
            readings = with_context(machine_type, readings, model.look_back)
        if model.anomaly:
            readings = with_forerunners(definition, readings, model.anomaly.lookback)
            model = replace(model, anomaly=with_baselines(model.anomaly, readings["device"]))
    return assess(definition, model, readings)
