"""Reads a table of text, whatever its separator."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TextIO

from fleet.ingest.formats import grid, text, whitespace
from fleet.ingest.formats.header import SEARCHED_ROWS, HeaderFinder, Line
from fleet.ingest.parsing.table import Table
from fleet.text.spreadsheet import unescaped
from fleet.validation.errors import InputError
from fleet.validation.limits import MAX_LINE_LENGTH

SEPARATORS = ",;\t|"
SEARCHED_LENGTH = 2**17  # Of each line. A waveform's samples say nothing about the separator.
_JSON_LINE = re.compile(r'\s*(\w+ ?[(=] ?)?((\[|\[?\{)\s*$|\[?\s*\{\s*"[^"]+"\s*:)')

csv.field_size_limit(MAX_LINE_LENGTH)  # A waveform is one cell.


def tables(characters: TextIO, finder: HeaderFinder) -> Iterator[Table]:
    top = [line[:SEARCHED_LENGTH] for line in islice(text.lines(characters), SEARCHED_ROWS)]
    if any(map(_JSON_LINE.match, top[:20])):
        raise InputError("This looks like JSON, but other text stands before it. Delete that.")
    split = {separator: list(_loosely(top, separator)) for separator in SEPARATORS}
    found = {separator: finder.find(lines) for separator, lines in split.items()}
    separator = max(found, key=lambda separator: found[separator].merit)
    header = found[separator]
    from_header = [cells for place, cells, _ in split[separator] if place >= header.place and cells]
    if not header.place or min(map(len, from_header[:1] + from_header[-1:])) < 2:
        spaced = list(whitespace.rows(top, 1))
        other = finder.find(spaced)
        data = next((place for place, _, _ in reversed(spaced) if place > other.place), 0)
        if other.place and data and other.merit > header.merit:
            width = whitespace.width_of(top[other.place - 1], top[data - 1])
            if width > 1 and len(spaced[-1][1]) > 1:
                lines = islice(text.lines(characters), other.place - 1, None)
                above = [line for line in spaced if line[0] < other.place]
                rows = whitespace.rows(lines, other.place, width)
                return grid.tables(above, rows, finder, "line", separator=" ")
    skip = finder.checked(header).place - 1
    above = [line for line in split[separator] if line[0] <= skip]
    rows = _rows(islice(text.lines(characters), skip, None), separator, skip)
    return grid.tables(above, rows, finder, "line", separator=separator)


def _loosely(lines: list[str], separator: str) -> Iterator[Line]:
    # A title may hold a stray quote and a header a line break, so each line gets a fresh start.
    for start, line in enumerate(lines):
        following = lines[start : start + 20] if line.count('"') % 2 else [line]
        with suppress(csv.Error):
            cells = next(csv.reader(following, delimiter=separator, skipinitialspace=True), [])
            yield start + 1, cells, 0


def _rows(lines: Iterable[str], separator: str, skip: int) -> Iterator[Line]:
    # Strict, because an unclosed quote would otherwise swallow the rest of the file in silence.
    reader = csv.reader(
        _without_padding(lines, separator), delimiter=separator, skipinitialspace=True, strict=True
    )
    place = skip + 1
    try:
        for cells in reader:
            content = "".join(cells)
            if content.strip(" \t\r\n\xa0\x1a"):
                yield place, list(map(unescaped, cells)) if "'" in content else cells, len(content)
            place = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Cannot read line {place} as CSV: {error}. Check its quotes.") from None


def _without_padding(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Strict reading refuses spaces after a closing quote."""
    padding = re.compile(rf'(?<=[^"])((?:"")*") +(?=[{separator}\r\n]|$)')
    return (padding.sub(r"\1", line) if '" ' in line else line for line in lines)
