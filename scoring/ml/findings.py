"""What the sources of a verdict have in common."""

from collections.abc import Callable
from enum import StrEnum, auto
from functools import cached_property
from typing import NamedTuple

from scoring.ml.arrays import Floats, Mask


class Band(StrEnum):
    """In order of rising concern."""

    CLEAR = auto()
    UNKNOWN = auto()
    REVIEW = auto()
    STOP = auto()

    @cached_property
    def severity(self) -> int:
        return list(Band).index(self)


class Finding(NamedTuple):
    """One source's claim about some rows."""

    band: Band
    rows: Mask
    cause: Callable[[int], str]  # A clause for one of those rows, made only if it is shown.
    alike: Floats | None = None  # Rows with the same figure here have the same clause.
