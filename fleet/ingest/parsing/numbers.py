"""Reads numbers as people write them: 1,234.5 or 1.234,5, with or without a unit."""

import re
import unicodedata

from fleet.ingest.parsing.options import DecimalMark
from fleet.ingest.parsing.table import Quantity
from fleet.ingest.parsing.units import is_unit
from fleet.validation.errors import InputError, quoted

_SIGNS = {DecimalMark.POINT: (".", ","), DecimalMark.COMMA: (",", ".")}
_PATTERNS = {
    name: re.compile(
        rf"([-+−]?)(\d*|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+)(?:[{mark}](\d*))?([eE][-+]?\d+)?"
    )
    for name, (mark, group) in _SIGNS.items()
}
# Where the sign cannot be a thousands separator, or the other sign must be one.
_PROOFS = {
    name: re.compile(
        rf"[{mark}](?:\d\d?(?!\d)|\d{{4}}|(?<=\d{{4}}.)\d|(?<=\D0.)\d|(?<=[{group}]\d{{3}}.)\d)"
        rf"|[{group}]\d{{3}}[{group}]\d{{3}}"
    )
    for name, (mark, group) in _SIGNS.items()
}
_WITH_UNIT = re.compile(r"([-+−]?[\d.,][\d.,'’\s]*(?:[eE][-+]?\d+)?)((?:[^\W\d]|[°%/]).*)")
_AMBIGUOUS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,]|[eE][-+\d])")
_NEGATIVE = re.compile(r"\(([\d.,'’\s]+)\)|([\d.,'’\s]+)-")  # As accountants and SAP write it.
_ENDS_IN_UNIT = re.compile(
    r"^ *[-+−]?[\d.,]+(?:[eE][-+]?\d+)? *((?![eE][-+\d])[^\W\d].*|[°%].*)", re.M
)
MAX_TEXT_LENGTH = 400


class MarkEvidence:
    """Gathers which decimal mark a file's numbers use."""

    def __init__(self, *, doubts_points: bool = False) -> None:
        self._is_open = doubts_points  # Whether a point needs proof.
        self._proven: set[DecimalMark] = set()
        self._ambiguous = ""

    def add(self, cells: list[object]) -> bool:
        """True if there is any text among them."""
        kinds = set(map(type, cells))
        if Quantity in kinds:
            cells = [cell.value if type(cell) is Quantity else cell for cell in cells]
        elif str not in kinds:
            return False
        text = "\n" + "\n".join([cell for cell in cells if type(cell) is str])
        has_commas = "," in text and bool(re.search(r",\d", text))
        self._is_open |= has_commas
        for mark in _PROOFS.keys() - self._proven:
            is_possible = has_commas or ("." in text and (self._is_open or mark == "point"))
            if is_possible and _PROOFS[mark].search(text):
                self._proven.add(mark)
        if self._is_open and not (self._proven or self._ambiguous):
            self._ambiguous = found[0] if (found := _AMBIGUOUS.search(text)) else ""
        return True

    def mark(self, *, must_settle: bool) -> DecimalMark | None:
        if not self._is_open:
            return DecimalMark.POINT
        if self._ambiguous and not self._proven and must_settle:
            raise InputError(_mark_question(self._ambiguous))
        return min(self._proven) if len(self._proven) == 1 else None


def first_unit(cells: list[object]) -> str:
    """The first unit that any of the cells states."""
    if stated := next((cell.unit for cell in cells if type(cell) is Quantity), ""):
        return stated
    text = "\n".join([cell for cell in cells if type(cell) is str])
    return next(filter(is_unit, (m[1].strip() for m in _ENDS_IN_UNIT.finditer(text))), "")


def parse_quantity(text: str, mark: DecimalMark | None) -> tuple[float, str]:
    """A number, and the unit that follows it, if any."""
    try:
        if mark == DecimalMark.POINT:
            return float(text), ""
        if mark == DecimalMark.COMMA and "." not in text:
            return float(text.replace(",", ".")), ""
    except ValueError:
        pass
    # NFKC turns full-width digits into plain ones, and would turn 10² into 102.
    plain = "".join(c if c in "²³¹" else unicodedata.normalize("NFKC", c) for c in text).strip()
    plain, unit = plain if len(plain) <= MAX_TEXT_LENGTH else "", ""
    if negative := _NEGATIVE.fullmatch(plain):
        plain = f"-{(negative[1] or negative[2]).strip()}"
    readings = _readings(plain)
    if not readings and (parts := _WITH_UNIT.fullmatch(plain)):
        plain, unit = parts[1].strip(), parts[2]
        readings = _readings(plain)
    if mark and mark in readings:
        return readings[mark], unit
    match sorted(set(readings.values())):
        case [number]:
            return number, unit
        case [_, _]:
            raise ValueError(_mark_question(plain))
    raise ValueError(f"{quoted(text)} is not a number.")


def is_number(cell: object) -> bool:
    return type(cell) in {int, float, Quantity} or (
        isinstance(cell, str) and bool(_readings(cell.strip()))
    )


def _mark_question(text: str) -> str:
    low, high = sorted(_readings(text).values())
    return f"{quoted(text)} could be {low:g} or {high:g}. Give --decimal-mark point or comma."


def _readings(text: str) -> dict[DecimalMark, float]:
    """What the text means under each decimal mark that fits it."""
    readings = {}
    for mark, pattern in _PATTERNS.items():
        match = pattern.fullmatch(text)
        if match and (match[2] or match[3]):
            sign, whole, fraction, exponent = match.groups("")
            digits = re.sub(r"\D", "", whole)
            readings[mark] = float(f"{sign.replace('−', '-')}{digits}.{fraction}{exponent}")
    return readings
