"""Readings as they were sent, before any cell is interpreted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fleet.errors import TooLargeError
from fleet.limits import MAX_COLUMNS

MISSING_WORDS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "unavailable"})


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    records: Sequence[Mapping[str, object]]
    lines: Sequence[int] | None = None  # Where each record stands in a text file.
    malformed: Mapping[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.headers) > MAX_COLUMNS:
            raise TooLargeError(f"There are more than {MAX_COLUMNS:,} columns.")

    def __len__(self) -> int:
        return len(self.records)

    def column(self, header: str) -> list[object]:
        return [record.get(header) for record in self.records]

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}" if self.lines else f"row {row}"


def is_missing(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip().casefold() in MISSING_WORDS
    return cell is None or (isinstance(cell, float) and cell != cell)  # NaN
