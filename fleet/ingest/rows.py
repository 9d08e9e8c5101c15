"""Checks a Table against its machine type, keeping the good rows and naming the bad."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple, TypeVar

from django.utils import timezone
from msgspec import Struct

from fleet.definitions import Definition
from fleet.definitions.headers import DEVICE, FAILURE, FAILURE_MODE, TIME
from fleet.errors import InputError
from fleet.ingest import cells
from fleet.ingest.columns import Vocabulary, match_columns, split_unit
from fleet.ingest.numbers import decimal_mark
from fleet.ingest.table import Table, is_missing
from fleet.ingest.times import DateOrder, TimeReader, find_date_order
from fleet.limits import MAX_CLOCK_LEAD

T = TypeVar("T")


class Failure(NamedTuple):
    happened: bool
    mode: str = ""


class Row(Struct, gc=False):
    index: int
    device: str | None
    time: datetime | None
    values: dict[str, cells.Value]
    waveforms: dict[str, bytes]
    failure: Failure | None  # None if the row does not say.


class Rejection(Struct):
    row: int
    field: str | None
    reason: str


@dataclass(frozen=True)
class Options:
    """What the user says about a table that the table does not."""

    device: str | None = None
    start: str | None = None
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class Batch:
    """One Row for each of a table's records. Those that are rejected hold what could be read."""

    rows: list[Row]
    rejected: dict[int, Rejection]
    ignored_columns: list[str]
    absent_channels: list[str]

    def good_rows(self) -> Iterator[Row]:
        return (row for row in self.rows if row.index not in self.rejected)


def check_for_storing(table: Table, definition: Definition, options: Options) -> Batch:
    checker = _Checker(table, definition, options)
    batch = checker.batch(checker.failures())
    latest = timezone.now() + MAX_CLOCK_LEAD
    for row in batch.good_rows():
        if row.device is None:
            checker.reject(row.index, DEVICE, "The device is missing.")
        elif row.time is None:
            checker.reject(row.index, TIME, "The time is missing.")
        elif row.time > latest:
            checker.reject(row.index, TIME, f"{row.time} is in the future. Check clock and zone.")
    return batch


def check_for_scoring(table: Table, definition: Definition, options: Options) -> Batch:
    """Scoring needs neither device nor time, and takes no notice of failures."""
    return _Checker(table, definition, options).batch([None] * len(table))


class _Checker:
    def __init__(self, table: Table, definition: Definition, options: Options) -> None:
        self.table, self.definition, self.options = table, definition, options
        self.columns = match_columns(table, definition)
        self.rejected = {row: Rejection(row, None, why) for row, why in table.malformed.items()}

    def batch(self, failures: list[Failure | None]) -> Batch:
        devices = self.devices()
        rows = [
            Row(index, device, time, {}, {}, failure)
            for index, (device, time, failure) in enumerate(
                zip(devices, self.times(devices), failures, strict=True)
            )
        ]
        absent = [name for name in self.definition.channels if name not in self.columns.headers]
        self.fill_channels(rows)
        if len(absent) == len(self.definition.channels):
            # Rows without a single known channel are far more likely misnamed than all missing.
            reason = f"No column is a channel. {Vocabulary(self.definition).expectation}"
            for row in rows:
                if not (row.failure and row.failure.happened):
                    self.reject(row.index, None, reason)
        return Batch(rows, self.rejected, self.columns.ignored, absent)

    def fill_channels(self, rows: list[Row]) -> None:
        channels = self.definition.channels
        given = {name: self.cells(name) for name in channels if name in self.columns.headers}
        mark = decimal_mark(chain(*(given[name] for name in given if channels[name].is_numeric)))
        for name, column in given.items():
            values = self.read(name, column, cells.reader_for(channels[name], mark))
            for row, value in zip(rows, values, strict=True):
                if isinstance(value, bytes):
                    row.waveforms[name] = value
                elif value is not None:
                    row.values[name] = value

    def devices(self) -> list[str | None]:
        if self.options.device is None:
            return self.read(DEVICE, self.cells(DEVICE), cells.read_name)
        self.refuse_both("--device", DEVICE)
        return [self.option("--device", self.options.device, cells.read_name)] * len(self.table)

    def times(self, devices: list[str | None]) -> list[datetime | None]:
        if self.options.start is not None:
            return list(self.spaced_times(devices))
        column = self.cells(TIME)
        if self.columns.date_header:
            dates = self.table.column(self.columns.date_header)
            column = [
                f"{date or ''} {time or ''}" for date, time in zip(dates, column, strict=True)
            ]
        reader = self.time_reader(column)
        return self.read(TIME, column, lambda cell: None if is_missing(cell) else reader(cell))

    def spaced_times(self, devices: list[str | None]) -> Iterator[datetime]:
        self.refuse_both("--start", TIME)
        start = self.option("--start", self.options.start, self.time_reader([self.options.start]))
        earlier: Counter[str | None] = Counter()
        try:
            for device in devices:
                yield start + earlier[device] * self.definition.cadence
                earlier[device] += 1
        except OverflowError:
            raise InputError("--start: the rows would run past the end of the calendar.") from None

    def time_reader(self, column: list[object]) -> TimeReader:
        in_utc = split_unit(self.columns.headers.get(TIME, ""))[1].upper() in {"UTC", "GMT"}
        zone = UTC if in_utc else timezone.get_default_timezone()
        return TimeReader(zone, self.options.date_order or find_date_order(column))

    def failures(self) -> list[Failure | None]:
        modes = self.read(FAILURE_MODE, self.cells(FAILURE_MODE), cells.read_failure_mode)
        for flag, mode in self.definition.failure.flags.items():
            if flag in self.columns.headers:
                raised = self.read(flag, self.cells(flag), cells.read_flag)
                modes = [
                    ", ".join(filter(None, [so_far, mode])) if is_raised else so_far
                    for so_far, is_raised in zip(modes, raised, strict=True)
                ]
        stated = self.read(FAILURE, self.cells(FAILURE), cells.read_flag)
        return list(map(_failure, stated, modes))

    def cells(self, field: str) -> list[object]:
        header = self.columns.headers.get(field)
        return [None] * len(self.table) if header is None else self.table.column(header)

    def read(
        self, field: str, column: list[object], reader: Callable[[object], T | None]
    ) -> list[T | None]:
        values: list[T | None] = [None] * len(column)
        for row, cell in enumerate(column):
            if cell is not None:
                try:
                    values[row] = reader(cell)
                except ValueError as error:
                    self.reject(row, field, str(error))
        return values

    def reject(self, row: int, field: str | None, reason: str) -> None:
        self.rejected.setdefault(row, Rejection(row, field, reason))

    def refuse_both(self, option: str, field: str) -> None:
        if field in self.columns.headers:
            raise InputError(f"The file has a {field} column, so leave out {option}.")

    @staticmethod
    def option(name: str, value: object, reader: Callable[[object], T]) -> T:
        try:
            return reader(value)
        except ValueError as error:
            raise InputError(f"{name}: {error}") from None


def _failure(stated: bool | None, mode: str | None) -> Failure | None:
    if stated is None and mode is None:
        return None
    happened = bool(mode) if stated is None else stated
    return Failure(happened, mode if happened and mode else "")
