"""A type's whole record, in parts that each fit in memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from fleet.definitions import Definition
from scoring.ml.features.counters import note_origins
from scoring.ml.features.inputs import wanted_rows


class Extent(NamedTuple):
    readings: int
    devices: int
    first: pd.Timestamp
    last: pd.Timestamp


@dataclass(frozen=True)
class History:
    """Iterating gives the parts, as often as one likes.

    A part holds whole devices, or else the next stretch of a long one. Such a stretch starts with
    rows of the one before, which have a true `is_context`.
    """

    parts: Iterable[pd.DataFrame]
    events: pd.DataFrame
    pruned: int = 0  # Healthy readings that were deleted for their age.
    alerts: pd.DataFrame | None = None  # Their readings were not: `device`, `start` to `time`.
    until: pd.Timestamp | None = None  # Not included.

    @classmethod
    def of(cls, definition: Definition, readings: pd.DataFrame, events: pd.DataFrame) -> "History":
        return cls([note_origins(definition, readings, events, readings)], events)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for whole in self.parts:
            part = whole if self.until is None else whole[whole["time"] < self.until]
            if wanted_rows(part).any():
                yield part

    def before(self, time: pd.Timestamp) -> "History":
        return replace(self, events=self.events[self.events["time"] < time], until=time)

    @cached_property
    def extent(self) -> Extent:
        count, devices, ends = 0, set(), []
        for part in self:
            count += int(wanted_rows(part).sum())
            devices.update(part["device"].unique())
            ends += [part["time"].min(), part["time"].max()]
        never = pd.Timestamp(0, tz="UTC")
        return Extent(count, len(devices), min(ends, default=never), max(ends, default=never))
