"""Readers for one cell. Each gives None for a missing value and raises ValueError for a bad one."""

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import isnan
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fleet.definitions import Channel
from fleet.ingest.parsing.numbers import parse_quantity
from fleet.ingest.parsing.options import DecimalMark
from fleet.ingest.parsing.table import is_missing
from fleet.ingest.parsing.units import SAME, Conversion, conversion, is_unit
from fleet.validation.errors import quoted
from fleet.validation.limits import MAX_MAGNITUDE, MAX_NAME_LENGTH, WAVEFORM_SAMPLES

Value = float | str

_YES = "1|1.0|1,0|true|t|yes|y|x|ja|wahr|oui|vrai|sí|si|verdadero|fail|failed|failure|fault|broken"
_NO = (
    "0|0.0|0,0|false|f|no|n|nein|falsch|non|faux|falso|ok|okay|good|pass|passed|normal|healthy|"
    "running|working|no failure|no failures|no fault|no error|not failed|nofailure|non failure"
)
_FLAGS = dict.fromkeys(_YES.split("|"), True) | dict.fromkeys(_NO.split("|"), False)
_UNSURE = {"unknown", "maybe", "tbd", "pending"}
_JOINERS = dict.fromkeys(map(ord, "\u200c\u200d"))  # Part of some scripts, and of emoji.
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\xad"))


class Failure(NamedTuple):
    happened: bool
    mode: str = ""


def read_name(cell: object) -> str | None:
    if cell is None:
        return None
    if type(cell) not in {str, int} and not (type(cell) is float and cell.is_integer()):
        raise ValueError(f"{quoted(cell)} is not text.")
    name = " ".join(str(int(cell) if type(cell) is float else cell).split())
    visible = name
    if not name.isascii():
        name = unicodedata.normalize("NFC", name.translate(_INVISIBLE)).strip()
        visible = name.translate(_JOINERS)
    if len(name) > MAX_NAME_LENGTH or not visible.isprintable():
        raise ValueError(f"{quoted(cell)} must be printable, and {MAX_NAME_LENGTH} long at most.")
    return name if visible else None


def read_flag(cell: object) -> bool | None:
    if is_missing(cell):
        return None
    flag = _flag(cell)
    if flag is None:
        raise ValueError(f"{quoted(cell)} is neither 0 nor 1.")
    return flag


def read_failure(cell: object) -> Failure | None:
    """A yes or a no, or the name of what failed."""
    is_word = isinstance(cell, str) and any(map(str.isalpha, cell)) and not is_missing(cell)
    if is_word and _flag(cell) is None and _word(cell) not in _UNSURE:
        return Failure(True, read_name(cell) or "")
    flag = read_flag(cell)
    return None if flag is None else Failure(flag)


def read_failure_mode(cell: object) -> str | None:
    """The mode; or an empty string, where the cell says that nothing failed."""
    if is_missing(cell):
        return None
    return "" if _flag(cell) is False else read_name(cell)


def waveform_reader(convert: Conversion) -> Callable[[object], bytes | None]:
    def read(cell: object) -> bytes | None:
        if is_missing(cell):
            return None
        samples = _samples(cell)
        if len(samples) not in WAVEFORM_SAMPLES:
            raise ValueError(
                f"A waveform has {WAVEFORM_SAMPLES[0]:,} to {WAVEFORM_SAMPLES[-1]:,} samples, "
                f"not {len(samples):,}."
            )
        if not (np.abs(samples) <= MAX_MAGNITUDE).all():
            raise ValueError("Every sample of a waveform must be a finite number.")
        if convert != SAME:
            samples = samples * convert.scale + convert.offset
        return samples.astype("<f4").tobytes()

    return read


def category_reader(channel: Channel) -> Callable[[object], str | None]:
    values = {_word(value): value for value in channel.values}

    def read(cell: object) -> str | None:
        value = values.get(_word(cell)) or values.get(_word(cell).removesuffix(".0"))
        if value is None and not is_missing(cell):
            raise ValueError(f"{quoted(cell)} is not one of {', '.join(channel.values)}.")
        return value

    return read


@dataclass(frozen=True)
class NumberReader:
    mark: DecimalMark | None
    unit: str = ""
    convert: Conversion = SAME  # From the column's unit. A cell may state another.
    low: float = -MAX_MAGNITUDE
    high: float = MAX_MAGNITUDE

    def __call__(self, cell: object) -> float | None:
        if is_missing(cell):
            return None
        if type(cell) is float:
            number, unit = cell, ""
        else:
            number, unit = parse_quantity(str(cell), self.mark)
        convert = conversion(unit, self.unit) if unit else self.convert
        if convert is None or (unit and not self.unit and not is_unit(unit)):
            raise ValueError(f"{quoted(cell)} is not a number{self.unit and f' of {self.unit}'}.")
        if convert is not SAME:
            number = convert(number)
        if not self.low <= number <= self.high:
            span = f"{self.low:g} to {self.high:g} {self.unit}".rstrip()
            raise ValueError(f"{number:g} is outside the possible range, {span}.")
        return number

    def all_at_once(self, cells: list[Any]) -> list[float] | None:
        """The usual column, of plain numbers that are all in range; else None."""
        plain = {int, float, str} if self.mark == DecimalMark.POINT else {int, float}
        if set(map(type, cells)) <= plain:
            with suppress(ValueError, OverflowError):
                numbers = list(map(float, cells))
                if self.convert != SAME:
                    numbers = list(map(self.convert, numbers))
                if self.low <= min(numbers) <= max(numbers) <= self.high:
                    return None if isnan(sum(numbers)) else numbers
        return None


def _word(cell: object) -> str:
    return unicodedata.normalize("NFKC", str(cell)).strip().casefold()


def _flag(cell: object) -> bool | None:
    word = _word(cell).replace("_", " ").replace("-f", " f")
    return _FLAGS.get(word, _FLAGS.get(word.rstrip("0") + "0") if word[1:2] in ".," else None)


def _samples(cell: object) -> np.ndarray[Any, Any]:
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "iuf":
        return cell
    try:
        if isinstance(cell, str):
            return np.array(msgspec.json.decode(cell, type=list[float]))
        return np.array(msgspec.convert(cell, list[float]))
    except (ValueError, ArithmeticError, SystemError):
        raise ValueError("A waveform must be a list of numbers.") from None
