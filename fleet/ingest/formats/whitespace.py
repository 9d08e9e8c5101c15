"""Splits text whose columns are parted by spaces."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from fleet.ingest.formats.header import Line
from fleet.validation.limits import MAX_COLUMNS

_UNIT = r"(?: [\[(][^\])]{1,30}[\])])?"
_DATE_AND_TIME = r"\d{1,4}[./-]\d\d?[./-]\d{1,4} \d\d?:\d\d\S*(?: [AP]M)?"
_WORD = re.compile(rf'"([^"]{{0,200}})"|({_DATE_AND_TIME}|\S+{_UNIT})')
_WORD_APART = re.compile(r'"([^"]{0,200})"|(\S+)')
_PHRASE = re.compile(r'"([^"]{0,200})"|(\S+(?: \S+)*)')  # Aligned columns, whose names hold spaces.


def rows(lines: Iterable[str], first_place: int, width: int | None = None) -> Iterator[Line]:
    """Each line is split in the way that gives `width` cells, if there is one."""
    for place, line in enumerate(lines, first_place):
        if cells := _split(_WORD, line):
            others = (_split(pattern, line) for pattern in (_PHRASE, _WORD_APART))
            if width and len(cells) != width:
                cells = next((other for other in others if len(other) == width), cells)
            if cells != ["-" * len(cell) for cell in cells]:  # A ruled line.
                yield place, cells, len(line)


def width_of(header: str, data: str) -> int:
    """The number of columns on which a header and a line of data agree."""
    ways = _WORD, _PHRASE, _WORD_APART
    named = [len(_split(pattern, header)) for pattern in ways]
    filled = (len(_split(pattern, data)) for pattern in ways)
    return next((width for width in filled if width in named and width > 1), named[0])


def _split(pattern: re.Pattern[str], line: str) -> list[str]:
    found = islice(pattern.finditer(line.removeprefix("# ")), MAX_COLUMNS + 1)
    return [match[1] or match[2] or "" for match in found]
