"""Turns a historian's long form (device, time, tag, value) into one column for each tag."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from fleet.definitions.headers import DEVICE, TIME, fold
from fleet.ingest.formats.grid import HeaderFinder
from fleet.ingest.parsing.table import Table, as_text, is_missing
from fleet.ingest.parsing.vocabulary import split_unit

_ROLES = {
    spelling: role
    for role, spellings in {
        "tag": "tag tagname tagid channel sensor sensorname signal metric parameter variable "
        "point measurement dataitem",
        "value": "value val reading",
        "unit": "unit units uom engunits",
        "quality": "quality",
    }.items()
    for spelling in spellings.split()
}


def widened(tables: Iterable[Table], finder: HeaderFinder) -> Iterator[Table]:
    """Tables in wide form pass through."""
    pivot = None
    for table in tables:
        if pivot:
            yield pivot.take(keep_last=True)
        elif roles := _roles(table.headers, finder):
            pivot = _Pivot(roles, finder)
        if pivot:
            pivot.add(table)
        else:
            yield table
    if pivot:
        yield pivot.take(keep_last=False)


def _roles(headers: Sequence[str], finder: HeaderFinder) -> dict[str, str] | None:
    """Headers by role, if the table is in long form."""
    named = [header for header in headers if fold(header) in _ROLES]
    roles = {_ROLES[fold(h)]: h for h in reversed(named) if not finder.field_of(h)}
    return roles if {"tag", "value"} <= roles.keys() else None


@dataclass
class _Reading:
    cells: dict[str, Any]
    place: int
    origin: int
    fault: str | None = None


@dataclass
class _Pivot:
    roles: dict[str, str]
    finder: HeaderFinder
    place_name: str = "row"
    rows_seen: int = 0
    headers: dict[str, None] = field(default_factory=dict)
    tags: dict[str, tuple[str, str]] = field(default_factory=dict)  # Each one's header and unit.
    readings: list[_Reading] = field(default_factory=list)
    by_key: dict[tuple[str, ...], _Reading] = field(default_factory=dict)
    skipped: dict[int, str] = field(default_factory=dict)

    def add(self, table: Table) -> None:
        others = [header for header in table.headers if header not in self.roles.values()]
        fields = {header: self.finder.field_of(header) for header in others}
        keys = [header for header in others if fields[header] in {DEVICE, TIME}]
        if TIME not in fields.values() or DEVICE not in fields.values():
            keys = others  # Any of them may yet turn out to be the device or the time.
        self.headers |= dict.fromkeys(others)
        self.skipped |= table.skipped
        self.place_name = table.place_name
        columns = {header: table.column(header) for header in others}
        parts = (table.column(self.roles.get(role)) for role in ("tag", "value", "unit", "quality"))
        for row, (tag, value, unit, quality) in enumerate(zip(*parts, strict=True)):
            fault = table.malformed.get(row) or (None if as_text(tag) else "The tag is missing.")
            header, cell = self._cell(as_text(tag), value, unit, quality)
            key = tuple([str(columns[name][row]) for name in keys])
            reading = self.by_key.get(key)
            if reading is None or fault or header in reading.cells:
                cells = {name: column[row] for name, column in columns.items()}
                reading = _Reading(cells, table.place(row), self.rows_seen + row, fault)
                self.readings.append(reading)
                if not fault:
                    self.by_key[key] = reading
            reading.cells[header] = cell
        self.rows_seen += len(table)

    def take(self, *, keep_last: bool) -> Table:
        """The last reading may go on in the file's next table."""
        end = len(self.readings) - keep_last
        done, self.readings = self.readings[:end], self.readings[end:]
        self.by_key = {k: r for k, r in self.by_key.items() if any(r is x for x in self.readings)}
        skipped, self.skipped = self.skipped, {}
        return Table(
            list(self.headers),
            [reading.cells for reading in done],
            [reading.place for reading in done],
            {row: reading.fault for row, reading in enumerate(done) if reading.fault},
            skipped,
            self.place_name,
            [reading.origin for reading in done],
        )

    def _cell(self, tag: str, value: object, unit: object, quality: object) -> tuple[str, object]:
        stated = "" if is_missing(unit) else as_text(unit)
        if tag not in self.tags:
            header = f"{tag} [{stated}]" if stated and not split_unit(tag)[1] else tag
            self.tags[tag] = header, split_unit(header)[1]
            self.headers |= dict.fromkeys([header] if tag else [])
        header, usual = self.tags[tag]
        if quality and as_text(quality).casefold().startswith("bad"):
            return header, None
        is_unusual = stated and stated != usual and not is_missing(value)
        return header, f"{value} {stated}" if is_unusual else value
