"""Gathers what a whole column of times shows, and no single one of them does."""

import re
import unicodedata

from fleet.ingest.parsing.options import DateOrder
from fleet.ingest.parsing.table import is_missing
from fleet.ingest.parsing.times import (
    CLOCK,
    NUMERIC_DATE,
    SERIAL_DAYS,
    as_count,
    order_question,
)
from fleet.validation.errors import InputError

SAMPLED_CELLS = 2_000
LONGEST_ELAPSED = 10**7  # Above it, a first number is a date such as 20250331.


class TimeEvidence:
    def __init__(self) -> None:
        self._proven: set[DateOrder] = set()
        self._doubtful = ""
        self._cells = self._numeric_dates = 0
        self._dates = self._clocks = 0
        self._counts: list[float] = []  # The lowest and the highest of each table.

    def add(self, cells: list[object]) -> None:
        texts = {cell for cell in cells if type(cell) is str and cell[4:5] + cell[7:8] != "--"}
        found = NUMERIC_DATE.findall(unicodedata.normalize("NFKC", "\n".join(texts)))
        if found:
            self._cells += len({cell for cell in cells if type(cell) is str})
            self._numeric_dates += len(found)
        for first, sign, second, year in sorted(set(found)):
            if sign == "-" and len(year) == 2:  # As likely as not, 24-03-04 starts with its year.
                self._doubtful = self._doubtful or sign.join([first, second, year])
            elif int(second) > 12 >= int(first):
                self._proven.add(DateOrder.MONTH_FIRST)
            elif int(second) <= 12 and (12 < int(first) <= 31 or sign == "."):
                self._proven.add(DateOrder.DAY_FIRST)
            if int(first) != int(second) and max(int(first), int(second)) <= 12:
                self._doubtful = self._doubtful or sign.join([first, second, year])

    def add_kinds(self, cells: list[object]) -> None:
        """Whether they are dates, bare numbers, or hours and minutes."""
        counts = []
        for cell in cells[:: len(cells) // SAMPLED_CELLS + 1]:
            if (count := as_count(cell)) is not None:
                counts.append(float(count))
            elif CLOCK.fullmatch(text := str(cell).strip()):
                self._clocks += 1
            else:
                self._dates += not is_missing(cell) and any(map(str.isdigit, text))
        self._dates -= len(counts)
        self._counts += [min(counts), max(counts)] if counts else []

    @property
    def are_serial_days(self) -> bool:
        return bool(self._counts) and all(int(count) in SERIAL_DAYS for count in self._counts)

    @property
    def could_be_elapsed(self) -> bool:
        is_small = min(self._counts, default=0) < LONGEST_ELAPSED
        return bool(self._counts or self._clocks) and self._dates < self._clocks + 1 and is_small

    def order(self, header: str, *, must_settle: bool) -> DateOrder | None:
        """An odd date among others is no reason to refuse them all: it costs only its row."""
        if len(self._proven) == 1:
            return min(self._proven)
        if stated := re.search(r"\b(dd?\W+mm?|mm?\W+dd?|yy\W+mm)\W+(yy|dd)", header.casefold()):
            return next(order for order in DateOrder if order[0] == stated[1][0])
        if self._doubtful and must_settle and 2 * self._numeric_dates >= self._cells:
            raise InputError(order_question(self._doubtful))
        return None
