"""Reads numbers as people write them: 1,234.5 or 1.234,5."""

import re
from collections.abc import Iterable

from fleet.errors import quoted


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{grouping}'’\s]\d{{3}})+"
    return re.compile(rf"([-+−]?)({whole})(?:[{mark}](\d*))?([eE][-+]?\d+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The mark that a table's numbers use, or None if they leave it open."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    if not any("," in text for text in texts):
        return "."
    proven = {mark for readings in map(_readings, texts) if len(readings) == 1 for mark in readings}
    return proven.pop() if len(proven) == 1 else None


def parse_number(text: str, mark: str | None) -> float:
    if mark == ".":
        try:
            return float(text)
        except ValueError:
            pass
    readings = _readings(text)
    if mark in readings:
        return readings[mark]
    match sorted(set(readings.values())):
        case [number]:
            return number
        case [low, high]:
            raise ValueError(
                f"{quoted(text)} could be {low:g} or {high:g}. "
                "Write it with a decimal point and no thousands separator."
            )
    raise ValueError(f"{quoted(text)} is not a number.")


def _readings(text: str) -> dict[str, float]:
    """What the text means under each decimal mark that fits it."""
    readings = {}
    for mark, pattern in _PATTERNS.items():
        match = pattern.fullmatch(text.strip())
        if match and (match[2] or match[3]):
            sign, whole, fraction, exponent = match.groups("")
            digits = re.sub(r"\D", "", whole)
            readings[mark] = float(f"{sign.replace('−', '-')}{digits}.{fraction}{exponent}")
    return readings
