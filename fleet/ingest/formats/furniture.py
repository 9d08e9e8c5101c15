"""Tells the rows that dress a table from its data: totals, notes and repeated headers."""

import re
from typing import Any

from fleet.definitions.headers import TIME, fold
from fleet.ingest.formats.header import HeaderFinder
from fleet.ingest.parsing.header_units import split_unit
from fleet.ingest.parsing.numbers import is_number
from fleet.ingest.parsing.table import as_text, is_missing
from fleet.ingest.parsing.units import is_unit

_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|average|avg|mean|mittelwert|median|count"
    r"|min(?:imum)?|max(?:imum)?)\b(?: values?| rows| of all)?\W*(\D{0,20})",
    re.IGNORECASE,
)
_NOTE = re.compile(r"[#*(`]|.{0,200}[^\W\d]{3}[:.,]? |\d+ [^\W\d]{4}")
# Where a row needs no more than a name, a few words are more likely that.
_PLAIN_NOTE = re.compile(
    r"[*(`]|#\s|.{0,200}: |(printed|generated|exported|created|page|end of|note)\b|(\S+ ){7}"
    r"|\d+ (rows|records|machines|items)",
    re.IGNORECASE,
)
_ANNOTATIONS = {"#group", "#datatype", "#default"}  # InfluxDB repeats them for each series.
OTHER_HEADER = "another header"  # The rows below it have other columns or units.


class Furniture:
    def __init__(self, dressing: list[list[Any]], finder: HeaderFinder) -> None:
        """`dressing` is the header, then the rows of units and the like under it."""
        self._repeats = [[as_text(cell).lstrip("\ufeff") for cell in row] for row in dressing]
        fields = [finder.field_of(title) for title in self._repeats[0]]
        self._times = [n for n, field in enumerate(fields) if field == TIME]
        self._data = [n for n, f in enumerate(fields) if f and f not in finder.vocabulary.marks]
        self._note = _NOTE if TIME in finder.vocabulary.fields else _PLAIN_NOTE
        self._finder, self._is_below_header = finder, False
        self._titles = {fold(split_unit(title)[0]) for title in self._repeats[0]} - {""}
        self._ordinary: set[object] = set()  # First cells that raise no suspicion.

    def name(self, cells: list[Any]) -> str | None:
        """What the row is, if it is not data."""
        is_below_header, self._is_below_header = self._is_below_header, False
        if any(cells[1:3]) and (cells[0] in self._ordinary or str(cells[0])[:1].isdigit()):
            return None
        texts = [as_text(cell).lstrip("\ufeff") for cell in cells]
        label, *others = [*filter(None, texts)] or [""]
        if label in _ANNOTATIONS or any(
            row and texts == row[: len(texts)] for row in self._repeats
        ):
            self._is_below_header = True
            return "header"
        if self._is_other_header(texts, is_below_header):
            return OTHER_HEADER
        if total := _TOTAL.fullmatch(label):
            return "totals" if self._is_total(texts, others, more_words=total[1]) else None
        if not texts[0]:
            return "totals" if self._data and not any(texts[n] for n in self._data) else None
        if not others and len(texts) > 2 and self._note.match(label):
            return "note"
        if len(self._ordinary) < 100_000 and texts[0] != self._repeats[0][0]:
            self._ordinary.add(cells[0])
        return None

    def _is_other_header(self, texts: list[str], is_below_header: bool) -> bool:
        if not self._times or any(text[:1].isdigit() or is_number(text) for text in texts):
            return False
        if is_below_header and any(is_unit(text.strip("[]()")) for text in texts):
            return True
        fields = [self._finder.field_of(text) for text in texts]
        titles = {fold(split_unit(text)[0]) for text in texts} & self._titles
        return TIME in fields and max(len(titles), len(set(filter(None, fields)))) > 1

    def _is_total(self, texts: list[str], others: list[str], more_words: str) -> bool:
        """A machine may well be called "Total air dryer" or "Min flow pump"."""
        if self._times:
            return not any(map(str.isdigit, "".join(texts[n] for n in self._times)))
        return not more_words and all(is_number(cell) or is_missing(cell) for cell in others)
