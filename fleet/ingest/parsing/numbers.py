"""Reads numbers as people write them: 1,234.5 or 1.234,5, with or without a unit."""

import re
import unicodedata

from fleet.ingest.parsing.options import DecimalMark
from fleet.validation.errors import quoted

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
MAX_TEXT_LENGTH = 400


class MarkEvidence:
    """Gathers which decimal mark a file's numbers use."""

    def __init__(self) -> None:
        self._has_commas = False
        self._proven: set[DecimalMark] = set()

    def add(self, cells: list[object]) -> None:
        if str not in set(map(type, cells)):
            return
        text = "\n" + "\n".join([cell for cell in cells if type(cell) is str])
        has_commas = "," in text
        self._has_commas |= has_commas
        for mark in _PROOFS.keys() - self._proven:
            is_possible = has_commas or (mark == DecimalMark.POINT and "." in text)
            if is_possible and _PROOFS[mark].search(text):
                self._proven.add(mark)

    @property
    def mark(self) -> DecimalMark | None:
        if not self._has_commas:
            return DecimalMark.POINT
        return min(self._proven) if len(self._proven) == 1 else None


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
    readings = _readings(plain)
    if not readings and (match := _WITH_UNIT.fullmatch(plain)):
        readings, unit = _readings(match[1].strip()), match[2]
    if mark and mark in readings:
        return readings[mark], unit
    match sorted(set(readings.values())):
        case [number]:
            return number, unit
        case [low, high]:
            raise ValueError(
                f"{quoted(text)} could be {low:g} or {high:g}. Give --decimal-mark point or comma."
            )
    raise ValueError(f"{quoted(text)} is not a number.")


def is_number(cell: object) -> bool:
    return type(cell) in {int, float} or (isinstance(cell, str) and bool(_readings(cell.strip())))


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
