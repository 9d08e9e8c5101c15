"""Reads times as people and machines write them, and refuses to guess."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from itertools import repeat
from typing import Any
from zoneinfo import ZoneInfo

from dateutil import parser

from fleet.db.bulk import from_microseconds
from fleet.ingest.parsing.options import DateOrder
from fleet.validation.errors import InputError, quoted

EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)
MAX_TEXT_LENGTH = 64
_NO_DATE = datetime.min  # noqa: DTZ901 (what dateutil fills in, which EARLIEST then refuses)
_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_EPOCH_TIME = re.compile(r"\d{9,}(\.\d+)?")
_COMPACT_TIME = re.compile(r"20\d{10}(\d\d)?")
_OFFSET = re.compile(r"(?:UTC|GMT)(?:\s*([+-])(\d\d?)(?::?([0-5]\d))?)?", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")


class OrderEvidence:
    """Gathers how dates such as 03/04/2025 are meant, going by those that fit only one way."""

    def __init__(self) -> None:
        self._proven: set[DateOrder] = set()
        self._doubtful = ""

    def add(self, cells: list[object]) -> None:
        texts = {cell for cell in cells if type(cell) is str and cell[4:5] + cell[7:8] != "--"}
        dates = set(_NUMERIC_DATE.findall(unicodedata.normalize("NFKC", "\n".join(texts))))
        for first, sign, second, year in sorted(dates):
            if sign == "-" and len(year) == 2:  # As likely as not, 24-03-04 starts with its year.
                self._doubtful = self._doubtful or sign.join([first, second, year])
            elif int(second) > 12 >= int(first):
                self._proven.add(DateOrder.MONTH_FIRST)
            elif int(second) <= 12 and (12 < int(first) <= 31 or sign == "."):
                self._proven.add(DateOrder.DAY_FIRST)
            if int(first) != int(second) and max(int(first), int(second)) <= 12:
                self._doubtful = self._doubtful or sign.join([first, second, year])

    @property
    def order(self) -> DateOrder | None:
        if len(self._proven) == 1:
            return min(self._proven)
        if self._doubtful:
            raise InputError(
                f"Cannot tell whether the day or the month comes first in '{self._doubtful}'. "
                "Give --date-order day-first, month-first or year-first."
            )
        return None


class RepeatedTimeError(ValueError):
    def __init__(self, time: datetime) -> None:
        super().__init__(
            f"The clocks change in {time.tzinfo} at {time:%Y-%m-%d %H:%M}, so that time occurs "
            "twice. Give --repeated-hour in-order, first or second."
        )
        self.first, self.second = (time.replace(fold=fold).astimezone(UTC) for fold in (0, 1))


@dataclass(frozen=True)
class TimeReader:
    zone: tzinfo  # For times without an offset.
    order: DateOrder | None

    def __call__(self, cell: object) -> datetime:
        """The time in UTC."""
        try:
            time = cell if isinstance(cell, datetime) else self._parse(str(cell).strip())
            zoned = time if time.tzinfo else time.replace(tzinfo=self.zone)
            in_utc = zoned.astimezone(UTC)
            if in_utc < EARLIEST:
                raise ValueError
        except (ValueError, ArithmeticError):
            raise ValueError(
                f"{quoted(cell)} is not a time. Write it like 2025-03-31T14:05:00+02:00."
            ) from None
        if time.tzinfo or self.zone is UTC:
            return in_utc
        if zoned.utcoffset() == zoned.replace(fold=1).utcoffset():
            return in_utc
        if in_utc < zoned.replace(fold=1).astimezone(UTC):
            raise RepeatedTimeError(zoned)
        raise ValueError(
            f"The clocks change in {self.zone} at {time}, so that time never occurs. "
            "If the machine's clock does not change, give --time-zone, such as UTC+1."
        )

    @staticmethod
    def all_at_once(cells: list[Any]) -> list[datetime] | None:
        """A gateway's usual column, all in ISO 8601 with an offset; else None."""
        with suppress(TypeError, ValueError, ArithmeticError):
            times = list(map(datetime.fromisoformat, cells))
            if min(times) >= EARLIEST:  # One without an offset cannot be compared.
                return list(map(datetime.astimezone, times, repeat(UTC)))
        return None

    def _parse(self, text: str) -> datetime:
        if len(text) > MAX_TEXT_LENGTH:
            raise ValueError
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text).replace("−", "-")
        if text[4:5] != "-":
            if _EPOCH_TIME.fullmatch(text) and not _COMPACT_TIME.fullmatch(text):
                return _from_epoch(Decimal(text))
            text = _NUMERIC_DATE.sub(self._year_first, text, count=1)
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        # dateutil would read "UTC+2" as two hours behind UTC.
        text = re.sub(r"(UTC|GMT)\s*(?=[+-])", "", text)
        time = parser.parse(text, default=_NO_DATE, tzinfos=_stated_offset)
        date_parts = re.findall(r"\d+|[^\W\d]{3,}", re.sub(r"\d\d?:\d\d[\d:.,]*", "", text))
        if len(date_parts) < 3 and not re.match(r"\d{8}", text):
            raise ValueError  # Not a whole date; dateutil would take "1551" for a year.
        return time

    def _year_first(self, date: re.Match[str]) -> str:
        day, month, year = int(date[1]), int(date[3]), int(date[4])
        if self.order == DateOrder.YEAR_FIRST and len(date[4]) == 2:
            day, year = year, day
        elif self.order == DateOrder.MONTH_FIRST or (self.order is None and month > 12):
            day, month = month, day
        if len(date[4]) == 2:
            year += 2000 if year < 70 else 1900
        if month > 12:
            raise ValueError
        return f"{year:04}-{month:02}-{day:02}"


def find_zone(name: str) -> tzinfo | None:
    """By a name such as Europe/Berlin, or a fixed offset such as UTC+1."""
    with suppress(KeyError, ValueError, OSError):
        if match := _OFFSET.fullmatch(name):
            offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
            return timezone(-offset if match[1] == "-" else offset)
        return ZoneInfo(name)
    return None


def with_date(date: object, time: object) -> object:
    """One cell from a date column's and a time column's. The latter may hold a date itself."""
    if time is None or not _TIME_OF_DAY.match(clock := str(time).strip()):
        return time
    day = re.sub(r"[ T]0?0:00(:00)?$", "", str(date or "").strip())
    return f"{day} {clock}"


def _from_epoch(count: Decimal) -> datetime:
    """Seconds since 1970; or milli-, micro- or nanoseconds, where seconds would pass year 5000."""
    while count >= 10**11:
        count /= 1000
    return from_microseconds(round(count * 10**6))


def _stated_offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if seconds is not None:
        return timezone(timedelta(seconds=seconds))
    if name:
        raise ValueError  # An abbreviation such as CST names several zones.
    return None
