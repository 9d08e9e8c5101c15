"""Picks rows by machine and time, and gives stored readings in the shape that they came in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import msgspec
import numpy as np
from django.db.models import Model, QuerySet

from fleet.db import bulk
from fleet.definitions.headers import DEVICE, FAILURE, FAILURE_MODE, TIME
from fleet.models import Actor, Device, FailureRecord
from fleet.models.visibility import if_visible

M = TypeVar("M", bound=Model)
READING_COLUMNS = ("device_id", "device__name", "time", "values", "waveforms")


@dataclass(frozen=True)
class Selection:
    actor: Actor | None  # None for a command, which sees everything.
    type: str | None = None
    device: str | None = None
    since: datetime | None = None
    until: datetime | None = None  # Not included.

    def of(
        self, rows: QuerySet[M], time: str | None = "time", device: str = "device__"
    ) -> QuerySet[M]:
        wanted: dict[str, object] = {}
        if self.actor:
            rows = if_visible(rows, self.actor)
        if self.device:
            found = Device.objects.called(self.device).values_list("pk", flat=True).first()
            rows = rows.filter(**{f"{device}pk": found}) if found else rows.none()
        if self.type:  # With a join instead, SQLite would sort all rows to give the first.
            of_type = Device.objects.filter(machine_type__key=self.type).values("pk")
            rows = rows.filter(**{f"{device}pk__in": of_type})
        if time:
            wanted |= {f"{time}__gte": self.since, f"{time}__lt": self.until}
        return rows.filter(**{lookup: value for lookup, value in wanted.items() if value})


def flat_readings(
    rows: Iterable[tuple[Any, ...]], selection: Selection
) -> Iterator[dict[str, Any]]:
    """Takes the READING_COLUMNS of readings within the selection."""
    flags = selection.of(FailureRecord.objects.filter(source=FailureRecord.Source.FLAG))
    modes: dict[bulk.Key, str] = {
        (pk, time): mode for pk, time, mode in flags.values_list("device", "time", "mode")
    }
    for device_id, name, time, values, packed in rows:
        mode = modes.get((device_id, time))
        waveforms = msgspec.msgpack.decode(packed) if packed else {}
        yield {
            DEVICE: name,
            TIME: time,
            **values,
            **{channel: np.frombuffer(data, "<f4") for channel, data in waveforms.items()},
            FAILURE: int(mode is not None),
            FAILURE_MODE: mode or None,
        }
