"""Finds the header among the first lines of a sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from fleet.definitions.headers import fold
from fleet.ingest.parsing.header_units import split_unit
from fleet.ingest.parsing.options import ROLES, Options
from fleet.ingest.parsing.table import as_text
from fleet.ingest.parsing.vocabulary import Vocabulary
from fleet.validation.errors import InputError
from fleet.validation.limits import MAX_COLUMNS

Line = tuple[int, list[Any], int]  # Its place, its cells, and roughly its size in bytes.
SEARCHED_ROWS = 60

_WORDY = re.compile(r"\W*[^\W\d]|\d(st|nd|rd|th) ")
_END_OF_PREAMBLE = re.compile(r"\W*(end.of.header|begin.data)\W*|\[data\]", re.IGNORECASE)


class Header(NamedTuple):
    merit: tuple[int, int] = (0, 0)  # The fields that it names, and its other names.
    place: int = 0


@dataclass(frozen=True)
class HeaderFinder:
    vocabulary: Vocabulary
    options: Options

    @cached_property
    def _told(self) -> dict[str, str]:
        return {fold(header): field for header, field in self.options.column.items()}

    def told(self, header: str) -> str | None:
        """The field or role that an option gives the column; an empty one leaves it out."""
        if not self._told:
            return None
        return self._told.get(fold(header), self._told.get(fold(split_unit(header)[0])))

    def told_role(self, header: str) -> str | None:
        told = self.told(header)
        return told if told in ROLES and told not in self.vocabulary.fields else None

    def field_of(self, header: str) -> str | None:
        if (told := self.told(header)) is not None:
            return None if self.told_role(header) else told or None
        meaning = self.vocabulary.meaning(header)
        return meaning and meaning.field

    def is_free(self, header: str) -> bool:
        return self.told(header) is None and not self.field_of(header)

    def find(self, top: Sequence[Line]) -> Header:
        """The line that names the most fields, among those about as wide as the data."""
        filled = [(n, [*filter(None, map(as_text, row[:MAX_COLUMNS]))]) for n, row, _ in top]
        ends = [
            n for n, cells in filled if len(cells) == 1 and _END_OF_PREAMBLE.fullmatch(cells[0])
        ]
        filled = [(n, cells) for n, cells in filled if n > max(ends, default=0)]
        widths = sorted(len(cells) for _, cells in filled if cells)
        best = Header()
        for place, cells in filled:
            if cells and 2 * len(cells) >= widths[len(widths) // 2]:
                words = [cell for cell in cells if _WORDY.match(cell)]
                if 2 * len(words) > len(cells) and (len(words), len(words)) > best.merit:
                    names = {word for word in words if word[0] not in "[("}  # Those are units.
                    merit = len(set(map(self.field_of, names)) - {None}), len(names)
                    best = Header(merit, place) if merit > best.merit else best
        return best

    def checked(self, header: Header) -> Header:
        if not header.place:
            raise InputError(f"Found no header row. {self.vocabulary.expectation}")
        return header
