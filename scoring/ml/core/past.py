from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple


class Past(NamedTuple):
    """How much of a device's past a verdict depends on: a span of time, and so many readings."""

    span: timedelta = timedelta(0)
    readings: int = 0

    def __bool__(self) -> bool:
        return bool(self.span or self.readings)

    @classmethod
    def covering(cls, pasts: Iterable["Past"]) -> "Past":
        spans, counts = zip(cls(), *pasts, strict=True)
        return cls(max(spans), max(counts))
