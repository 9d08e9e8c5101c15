"""A device's risk and channels over time, thinned for drawing."""

from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from fleet.models import Device
from scoring.frames import readings_frame
from scoring.ml.arrays import Floats, Ints
from scoring.registry import served_model

BUCKETS = 500  # About one for every two pixels.

Chart = dict[str, Any]


def device_charts(device: Device, since: datetime) -> list[Chart]:
    definition = device.machine_type.definition
    gap = definition.late_after.total_seconds()
    charts = []

    risks = device.assessments.filter(time__gte=since).order_by("time")
    frame = pd.DataFrame(list(risks.values_list("time", "risk")), columns=["time", "risk"])
    if frame["risk"].notna().any():
        model = served_model(device.machine_type).model
        lines = {"Stop": 100 * model.risk.bands.stop_at} if model and model.risk else {}
        points = _points(frame["time"], 100 * frame["risk"].to_numpy(float), gap)
        charts.append(
            {"title": "Risk of failure", "unit": "%", "lines": lines, "max": 100, **points}
        )

    scores = pd.DataFrame(
        list(risks.values_list("time", "anomaly_score")), columns=["time", "score"]
    )
    if scores["score"].notna().any():
        points = _points(scores["time"], scores["score"].to_numpy(float), gap)
        charts.append({"title": "Anomaly score", "unit": "", "lines": {"Threshold": 1}, **points})

    readings = device.readings.filter(time__gte=since).order_by("time")
    if rows := list(readings.values_list("device", "time", "values")):
        frame = readings_frame(definition, *zip(*rows, strict=True))
        for name, channel in definition.channels.items():
            if channel.is_numeric and frame[name].notna().any():
                lines = {
                    f"{level} {side}": limit
                    for level, bounds in (("Warning", channel.warn), ("Alarm", channel.alarm))
                    for side in ("above", "below")
                    if (limit := getattr(bounds, side, None)) is not None
                }
                points = _points(frame["time"], frame[name].to_numpy(float), gap)
                charts.append(
                    {"title": channel.label, "unit": channel.unit, "lines": lines, **points}
                )
    return charts


def thin(seconds: Floats, values: Floats) -> Ints:
    """The rows that hold each stretch's lowest and highest value, so that no spike is lost."""
    if len(values) <= 2 * BUCKETS:
        return np.arange(len(values))
    by_bucket = pd.Series(values).groupby(
        np.digitize(seconds, np.linspace(seconds[0], seconds[-1], BUCKETS))
    )
    return np.unique(np.concatenate([[0, len(values) - 1], by_bucket.idxmin(), by_bucket.idxmax()]))


def _points(times: "pd.Series[Any]", values: Floats, gap: float) -> Chart:
    """Points for a line, which a None breaks wherever the device was silent."""
    known = ~np.isnan(values)
    seconds = (times[known] - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    stretch = np.cumsum(np.diff(seconds, prepend=seconds[0]) > gap)
    rows = thin(seconds, values[known])
    breaks = np.flatnonzero(np.diff(stretch[rows])) + 1
    x = np.insert(seconds[rows], breaks, seconds[rows][breaks - 1] + gap / 2)
    y = np.insert(values[known][rows], breaks, np.nan)
    return {"x": x.tolist(), "y": [None if np.isnan(value) else value for value in y.tolist()]}
