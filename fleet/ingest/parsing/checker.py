"""Reads a file's tables a field at a time, and notes why a row cannot be used."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, TypeVar

from django.utils import timezone
from msgspec import Struct

from fleet.definitions.headers import DEVICE, TIME
from fleet.ingest.parsing.cells import NumberReader, read_name
from fleet.ingest.parsing.layout import Layout
from fleet.ingest.parsing.options import RepeatedHour
from fleet.ingest.parsing.table import Table, is_missing
from fleet.ingest.parsing.times import RepeatedTimeError, with_date
from fleet.ingest.parsing.units import SAME, Conversion, conversion
from fleet.validation.errors import InputError
from fleet.validation.limits import MAX_CLOCK_LEAD, MAX_MAGNITUDE

T = TypeVar("T")
_HASHABLE = ({str, int, type(None)}, {datetime, type(None)})  # True and 1.0 would pass for 1.


class Rejection(Struct):
    row: int
    field: str | None
    reason: str


class Checker:
    """Serves one file. Call `turn_to` with each of its tables, in order."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.options = layout, layout.options
        self._rows_of: Counter[str | None] = Counter()
        self._last_repeated: dict[str | None, datetime] = {}
        self.turn_to(Table([], []))

    def turn_to(self, table: Table) -> None:
        self.table = table
        self.rejected = {row: Rejection(row, None, why) for row, why in table.malformed.items()}

    def reject(self, row: int, field: str | None, reason: str) -> None:
        self.rejected.setdefault(row, Rejection(row, field, reason))

    def has(self, field: str) -> bool:
        return field in self.layout.columns.headers

    def cells(self, field: str) -> list[Any]:
        return self.table.column(self.layout.columns.headers.get(field))

    def read(self, field: str, reader: Callable[[Any], T | None]) -> list[T | None]:
        values, errors = _read_column(self.cells(field), reader)
        for row, error in errors.items():
            self.reject(row, field, str(error))
        return values

    def conversion(self, field: str, unit: str) -> Conversion:
        found = conversion(stated := self.layout.columns.units.get(field, ""), unit)
        if found is None:
            raise InputError(f"{field}: {stated} cannot be converted to {unit}. Give --unit.")
        return found

    def numbers(self, field: str, span: tuple[float, float] | None = None) -> list[Any]:
        unit = self.layout.vocabulary.units[field]
        convert = self.conversion(field, unit) if unit else SAME
        low, high = span or (-MAX_MAGNITUDE, MAX_MAGNITUDE)
        reader = NumberReader(self.layout.decimal_mark, unit, convert, low, high)
        return reader.all_at_once(self.cells(field)) or self.read(field, reader)

    def devices(self) -> list[str | None]:
        if self.options.device is None:
            return self.read(DEVICE, read_name)
        return [_option("--device", self.options.device, read_name)] * len(self.table)

    def times(self, devices: list[str | None], cadence: timedelta) -> list[datetime | None]:
        if self.options.start is not None:
            return list(self._spaced_times(devices, cadence))
        column, read_time = self.cells(TIME), self.layout.read_time
        if date_header := self.layout.columns.date_header:
            column = list(map(with_date, self.table.column(date_header), column))
        if usual := read_time.all_at_once(column):
            return list(usual)
        times, errors = _read_column(column, lambda c: None if is_missing(c) else read_time(c))
        for row, error in errors.items():
            if isinstance(error, RepeatedTimeError) and self.options.repeated_hour:
                times[row] = self._one_of(error, devices[row])
            else:
                self.reject(row, TIME, str(error))
        return times

    def require(self, field: str, values: list[Any]) -> None:
        if not all(values):
            for row in (row for row, value in enumerate(values) if not value):
                self.reject(row, field, f"The {field} is missing.")

    def require_past(self, times: list[datetime | None]) -> None:
        self.require(TIME, times)
        latest = timezone.now() + MAX_CLOCK_LEAD
        for row in [row for row, time in enumerate(times) if time and time > latest]:
            self.reject(row, TIME, f"{times[row]} is in the future. Check clock and zone.")

    def _one_of(self, repeated: RepeatedTimeError, device: str | None) -> datetime:
        is_second = self.options.repeated_hour == RepeatedHour.SECOND
        if self.options.repeated_hour == RepeatedHour.IN_ORDER:
            last = self._last_repeated.get(device)
            is_second = last is not None and repeated.first <= last <= repeated.second
        self._last_repeated[device] = repeated.second if is_second else repeated.first
        return self._last_repeated[device]

    def _spaced_times(self, devices: list[str | None], cadence: timedelta) -> Iterator[datetime]:
        start = _option("--start", self.options.start, self.layout.read_time)
        try:
            for device in devices:
                yield start + self._rows_of[device] * cadence
                self._rows_of[device] += 1
        except OverflowError:
            raise InputError("--start: the rows would run past the end of the calendar.") from None


def _read_column(
    cells: list[Any], reader: Callable[[Any], T | None]
) -> tuple[list[T | None], dict[int, ValueError]]:
    """Names, times and flags repeat, so each distinct cell is read only once."""
    kinds = set(map(type, cells))
    is_hashable = any(kinds <= hashable for hashable in _HASHABLE)
    keys = cells if is_hashable else range(len(cells))
    values: dict[object, T | None] = {}
    errors: dict[object, ValueError] = {}
    for key, cell in dict(zip(keys, cells, strict=True)).items():
        if cell is not None:
            try:
                values[key] = reader(cell)
            except ValueError as error:
                errors[key] = error.with_traceback(None)
    by_row = {row: errors[key] for row, key in enumerate(keys) if key in errors} if errors else {}
    return list(map(values.get, keys)), by_row


def _option(name: str, value: object, reader: Callable[[object], T]) -> T:
    try:
        return reader(value)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def in_order(rejections: list[Rejection]) -> list[Rejection]:
    return sorted(rejections, key=attrgetter("row"))
