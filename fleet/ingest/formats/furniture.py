"""Tells the rows that dress a table from its data: totals, notes and repeated headers."""

import re
from typing import Any

from fleet.definitions.headers import TIME
from fleet.ingest.formats.header import HeaderFinder
from fleet.ingest.parsing.numbers import is_number
from fleet.ingest.parsing.table import as_text, is_missing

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


class Furniture:
    def __init__(self, dressing: list[list[Any]], finder: HeaderFinder) -> None:
        """`dressing` is the header, then the rows of units and the like under it."""
        self._repeats = [[as_text(cell).lstrip("\ufeff") for cell in row] for row in dressing]
        fields = [finder.field_of(title) for title in self._repeats[0]]
        self._times = [n for n, field in enumerate(fields) if field == TIME]
        self._data = [n for n, f in enumerate(fields) if f and f not in finder.vocabulary.marks]
        self._note = _NOTE if TIME in finder.vocabulary.fields else _PLAIN_NOTE
        self._ordinary: set[object] = set()  # First cells that raise no suspicion.

    def name(self, cells: list[Any]) -> str | None:
        """What the row is, if it is not data."""
        if any(cells[1:3]) and (cells[0] in self._ordinary or str(cells[0])[:1].isdigit()):
            return None
        texts = [as_text(cell).lstrip("\ufeff") for cell in cells]
        label, *others = [*filter(None, texts)] or [""]
        if label in _ANNOTATIONS or any(
            row and texts == row[: len(texts)] for row in self._repeats
        ):
            return "header"
        if total := _TOTAL.fullmatch(label):
            return "totals" if self._is_total(texts, others, more_words=total[1]) else None
        if not texts[0]:
            return "totals" if self._data and not any(texts[n] for n in self._data) else None
        if not others and len(texts) > 2 and self._note.match(label):
            return "note"
        if len(self._ordinary) < 100_000 and texts[0] != self._repeats[0][0]:
            self._ordinary.add(cells[0])
        return None

    def _is_total(self, texts: list[str], others: list[str], more_words: str) -> bool:
        """A machine may well be called "Total air dryer" or "Min flow pump"."""
        if self._times:
            return not any(map(str.isdigit, "".join(texts[n] for n in self._times)))
        return not more_words and all(is_number(cell) or is_missing(cell) for cell in others)
