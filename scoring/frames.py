"""Loads stored readings and life events as the frames that the maths takes."""

from collections.abc import Mapping, Sequence
from itertools import islice

import msgspec
import numpy as np
import pandas as pd
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from fleet.definitions import Definition
from fleet.models import LifeEvent, MachineType, Reading

CHUNK_ROWS = 20_000  # Only this many readings exist as Python objects at a time.


def readings_frame(
    definition: Definition,
    devices: Sequence[object],
    times: Sequence[object],
    values: Sequence[Mapping[str, object]],
) -> pd.DataFrame:
    columns: dict[str, object] = {
        "device": devices,
        "time": pd.DatetimeIndex(list(times), tz="UTC"),
    }
    for name, channel in definition.channels.items():
        if channel.kind != "waveform":
            kind = float if channel.is_numeric else object
            columns[name] = np.array([reading.get(name) for reading in values], dtype=kind)
    return pd.DataFrame(columns)


def load_readings(definition: Definition, readings: QuerySet[Reading]) -> pd.DataFrame:
    rows = readings.values_list("device", "time", Cast("values", TextField())).iterator(CHUNK_ROWS)
    frames = []
    while chunk := list(islice(rows, CHUNK_ROWS)):
        devices, times, texts = zip(*chunk, strict=True)
        values = [msgspec.json.decode(text) for text in texts]
        frames.append(readings_frame(definition, devices, times, values))
    return (
        pd.concat(frames, ignore_index=True) if frames else readings_frame(definition, [], [], [])
    )


def stored_readings(machine_type: MachineType) -> pd.DataFrame:
    readings = Reading.objects.filter(device__machine_type=machine_type)
    return load_readings(machine_type.definition, readings)


def stored_events(machine_type: MachineType) -> pd.DataFrame:
    columns = ["device", "time", "kind", "mode"]
    events = LifeEvent.objects.filter(device__machine_type=machine_type).values_list(*columns)
    return pd.DataFrame(list(events), columns=columns)
