"""Sets out the values behind a device's verdict, and how much each weighs."""

from typing import NamedTuple

from fleet.models import Device
from scoring.frames import readings_frame
from scoring.ml.features import make_inputs
from scoring.registry import served_model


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
    inputs = make_inputs(model.definition if model else definition, frame)
    weights = [None] * len(inputs.features)
    if model and model.risk:
        weights = model.risk.model.weights(inputs.values)[0].round(2).tolist()
    return [
        Line(feature.label, feature.show(value), weight)
        for feature, value, weight in zip(inputs.features, inputs.values[0], weights, strict=True)
    ]
