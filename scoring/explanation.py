"""Sets out the values behind a device's verdict, and how much each weighs."""

from typing import NamedTuple

import numpy as np

from fleet.models import Device
from scoring.context import with_context
from scoring.frames import readings_frame
from scoring.ml.features import Inputs, make_inputs
from scoring.registry import served_model

SHOWN_TRENDS = 5  # Of the many history features, those that raise the risk most.
NOTABLE_WEIGHT = 0.01


class Line(NamedTuple):
    label: str
    value: str
    weight: float | None  # From 0 to 1: how much it raises the risk.


def explain_newest(device: Device) -> list[Line]:
    readings = device.readings.defer("waveforms").order_by("time")
    if (state := getattr(device, "state", None)) and state.time:
        readings = readings.filter(time=state.time)
    reading = readings.last()
    if reading is None:
        return []
    definition = device.machine_type.definition
    model = served_model(device.machine_type).model
    frame = readings_frame(definition, [device.pk], [reading.time], [reading.values])
    if not (model and model.forecaster):
        inputs = make_inputs(model.definition if model else definition, frame)
        return [_line(inputs, column, None) for column in range(len(inputs.features))]

    if model.look_back:
        frame = with_context(device.machine_type, frame, model.look_back)
    inputs = model.forecaster.inputs(model.definition, frame)
    weights = model.forecaster.risk.model.weights(inputs.values)[0]
    width = len(inputs.present.features)
    trends = width + np.argsort(-weights[width:])[:SHOWN_TRENDS]
    shown = [*range(width), *trends[weights[trends] >= NOTABLE_WEIGHT].tolist()]
    return [_line(inputs, column, round(float(weights[column]), 2)) for column in shown]


def _line(inputs: Inputs, column: int, weight: float | None) -> Line:
    feature = inputs.features[column]
    return Line(feature.label, feature.show(inputs.values[0, column]), weight)
