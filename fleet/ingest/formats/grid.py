"""Finds the table in a sheet made for people: under titles, and among units, totals and notes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

from fleet.definitions.headers import TIME, fold
from fleet.ingest.parsing.numbers import is_number
from fleet.ingest.parsing.options import Options
from fleet.ingest.parsing.table import (
    BYTES_PER_TABLE,
    ROWS_PER_TABLE,
    Table,
    as_text,
    check_width,
    is_missing,
)
from fleet.ingest.parsing.units import is_unit
from fleet.ingest.parsing.vocabulary import Vocabulary, split_unit
from fleet.validation.errors import InputError
from fleet.validation.limits import MAX_COLUMNS

Line = tuple[int, list[Any], int]  # Its place, its cells, and roughly its size in bytes.
SEARCHED_ROWS = 60

_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|average|avg|mean|mittelwert|median|count"
    r"|min(imum)?|max(imum)?)\b[^\d]{0,20}",
    re.IGNORECASE,
)
_NOTE = re.compile(r"[#*(`]|.{0,200}[^\W\d]{3}[:.,]? |\d+ [^\W\d]{4}")
_WORDY = re.compile(r"\W*[^\W\d]")


class Header(NamedTuple):
    merit: tuple[int, int] = (0, 0)  # The fields that it names, and its other words.
    place: int = 0


@dataclass(frozen=True)
class HeaderFinder:
    vocabulary: Vocabulary
    options: Options

    @cached_property
    def _told(self) -> dict[str, str]:
        return {fold(header): field for header, field in self.options.column.items()}

    def field_of(self, header: str) -> str | None:
        if fold(header) in self._told:
            return self._told[fold(header)] or None
        meaning = self.vocabulary.meaning(header)
        return meaning and meaning.field

    def find(self, top: Sequence[Line]) -> Header:
        """The line that names the most fields, among those about as wide as the data."""
        filled = [(n, [*filter(None, map(as_text, row[:MAX_COLUMNS]))]) for n, row, _ in top]
        widths = sorted(len(cells) for _, cells in filled if cells)
        best = Header()
        for place, cells in filled:
            if cells and 2 * len(cells) >= widths[len(widths) // 2]:
                words = [cell for cell in cells if _WORDY.match(cell)]
                if 2 * len(words) > len(cells) and (len(words), len(words)) > best.merit:
                    merit = len(set(map(self.field_of, words)) - {None}), len(words)
                    best = Header(merit, place) if merit > best.merit else best
        return best

    def checked(self, header: Header) -> Header:
        if not header.place:
            raise InputError(f"Found no header row. {self.vocabulary.expectation}")
        return header


def tables(lines: Iterator[Line], finder: HeaderFinder, place_name: str) -> Iterator[Table]:
    """Takes the header and the lines below it, without empty ones."""
    _, titles, _ = next(lines, (0, [], 0))
    check_width(titles)
    below = list(islice(lines, 20))
    skipped: dict[int, str] = {}
    units: list[Any] = []
    if below and _is_units_row(below[0][1], [cells for _, cells, _ in below[1:]]):
        place, units, _ = below.pop(0)
        skipped[place] = "units"
    headers = _headers(titles, units, [cells for _, cells, _ in below])
    furniture, width = _Furniture(titles, units, finder), len(headers)
    records, places, malformed, size = [], [], {}, 0  # type: ignore[var-annotated]
    for place, cells, length in chain(below, lines):
        if len(records) + len(skipped) >= ROWS_PER_TABLE or size > BYTES_PER_TABLE:
            yield Table(headers, records, places, malformed, skipped, place_name)
            records, places, malformed, skipped, size = [], [], {}, {}, 0
        if len(cells) != width:
            if any(map(as_text, cells[width:])):
                malformed[len(records)] = f"It has {len(cells)} cells, but the header has {width}."
            cells = [*cells[:width], *[""] * (width - len(cells))]
        if what := furniture.name(cells):
            malformed.pop(len(records), None)
            skipped[place] = what
        else:
            records.append(cells)
            places.append(place)
            size += length + 8 * width
    yield Table(headers, records, places, malformed, skipped, place_name)


def _is_units_row(cells: list[Any], below: list[list[Any]]) -> bool:
    texts = list(map(as_text, cells))
    if any((text[:1].isdigit() and not text.startswith("1/")) or is_number(text) for text in texts):
        return False
    numeric = {n for row in below for n, cell in enumerate(row[: len(texts)]) if is_number(cell)}
    return any(not is_missing(texts[n]) and _is_unit_label(texts[n]) for n in numeric)


def _is_unit_label(text: str) -> bool:
    return text[0] in "[(" or text.casefold() in {"unit", "units"} or is_unit(text)


def _headers(titles: list[Any], units: list[Any], below: list[list[Any]]) -> list[str]:
    """Distinct names, each with its unit. A trailing separator makes no column."""
    names = [" ".join(as_text(title).split()) for title in titles]
    while names and not names[-1] and not any(any(row[len(names) - 1 :]) for row in below):
        names.pop()
    for n, cell in enumerate(units[: len(names)]):
        unit = as_text(cell).strip("[]()")
        if not is_missing(unit) and "unit" not in unit.casefold() and not split_unit(names[n])[1]:
            names[n] += f" [{unit}]"
    seen: Counter[str] = Counter()
    for n, name in enumerate(names):
        seen[name] += 1
        names[n] = f"{name} #{seen[name]}" if name and seen[name] > 1 else name or f"column {n + 1}"
    return names


class _Furniture:
    """Tells the rows that dress a table from its data."""

    def __init__(self, titles: list[Any], units: list[Any], finder: HeaderFinder) -> None:
        self._repeats = [
            [as_text(cell).lstrip("\ufeff") for cell in row] for row in (titles, units)
        ]
        fields = [finder.field_of(title) for title in self._repeats[0]]
        self._times = [n for n, field in enumerate(fields) if field == TIME]
        self._data = [n for n, f in enumerate(fields) if f and f not in finder.vocabulary.marks]
        self._ordinary: set[object] = set()  # First cells that raise no suspicion.

    def name(self, cells: list[Any]) -> str | None:
        """What the row is, if it is not data."""
        if any(cells[1:3]) and (cells[0] in self._ordinary or str(cells[0])[:1].isdigit()):
            return None
        texts = [as_text(cell).lstrip("\ufeff") for cell in cells]
        label, *others = [*filter(None, texts)] or [""]
        if any(row and texts == row[: len(texts)] for row in self._repeats):
            return "header"
        if _TOTAL.fullmatch(label):
            is_timed = any(map(str.isdigit, "".join(texts[n] for n in self._times)))
            return None if is_timed else "totals"
        if not texts[0]:
            return "totals" if self._data and not any(texts[n] for n in self._data) else None
        if not others and len(texts) > 2 and _NOTE.match(label):
            return "note"
        if len(self._ordinary) < 100_000 and texts[0] != self._repeats[0][0]:
            self._ordinary.add(cells[0])
        return None
