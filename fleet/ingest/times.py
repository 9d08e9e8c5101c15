"""Reads times as people and machines write them, and refuses to guess."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from enum import StrEnum

from dateutil import parser

from fleet.bulk import EPOCH
from fleet.errors import InputError, quoted

EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)
MAX_TEXT_LENGTH = 64
_NO_DATE = datetime.min  # noqa: DTZ901 (what dateutil fills in, which EARLIEST then refuses)
_NUMERIC_DATE = re.compile(r"\s*(\d{1,2})([./-])(\d{1,2})\2\d{2}")
_EPOCH_TIME = re.compile(r"\d{9,}(\.\d+)?")
_COMPACT_TIME = re.compile(r"20\d{10}(\d\d)?")


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


def find_date_order(cells: Iterable[object]) -> DateOrder:
    """How a column's dates such as 03/04/2025 are meant, going by those that fit only one way."""
    proven, doubtful = set(), None
    for cell in cells:
        if isinstance(cell, str) and (match := _NUMERIC_DATE.match(cell)):
            first, second = int(match[1]), int(match[3])
            if second > 12:
                proven.add(DateOrder.MONTH_FIRST)
            elif first > 12 or match[2] == ".":
                proven.add(DateOrder.DAY_FIRST)
            elif first != second:
                doubtful = doubtful or cell
    if doubtful and len(proven) != 1:
        raise InputError(
            f"Cannot tell whether the day or the month comes first in {quoted(doubtful)}. "
            "Give --date-order day-first or month-first (in REST, ?date_order=)."
        )
    return min(proven, default=DateOrder.DAY_FIRST)


@dataclass(frozen=True)
class TimeReader:
    zone: tzinfo  # For times without an offset.
    order: DateOrder

    def __call__(self, cell: object) -> datetime:
        """The time in UTC."""
        try:
            time = self._parse(cell)
            in_utc = (time if time.tzinfo else time.replace(tzinfo=self.zone)).astimezone(UTC)
            if in_utc < EARLIEST:
                raise ValueError
        except (ValueError, ArithmeticError):
            raise ValueError(
                f"{quoted(cell)} is not a time. Write it like 2025-03-31T14:05:00+02:00."
            ) from None
        if not time.tzinfo and self.zone.utcoffset(time) != self.zone.utcoffset(
            time.replace(fold=1)
        ):
            raise ValueError(
                f"The clocks change in {self.zone} at {time}, so that time occurs twice or never. "
                "Add its offset, such as +01:00."
            )
        return in_utc

    def _parse(self, cell: object) -> datetime:
        text = str(cell).strip()
        if len(text) > MAX_TEXT_LENGTH:
            raise ValueError
        if _EPOCH_TIME.fullmatch(text) and not _COMPACT_TIME.fullmatch(text):
            return _from_epoch(float(text))
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        # dateutil would read "UTC+2" as two hours behind UTC, and 2025/03/04 as 3 April.
        text = re.sub(r"(UTC|GMT)\s*(?=[+-])", "", text)
        day_first = self.order == DateOrder.DAY_FIRST and bool(_NUMERIC_DATE.match(text))
        time = parser.parse(text, default=_NO_DATE, dayfirst=day_first, tzinfos=_stated_offset)
        if len(re.findall(r"\d+|[^\W\d]{3,}", text)) < 3 and not _COMPACT_TIME.fullmatch(text):
            raise ValueError  # Not a whole date; dateutil would take "1551" for a year.
        return time


def _from_epoch(count: float) -> datetime:
    """Seconds since 1970; or milli-, micro- or nanoseconds, where seconds would pass year 5000."""
    while count >= 1e11:
        count /= 1000
    return EPOCH + timedelta(seconds=count)


def _stated_offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if seconds is not None:
        return timezone(timedelta(seconds=seconds))
    if name:
        raise ValueError  # An abbreviation such as CST names several zones.
    return None
