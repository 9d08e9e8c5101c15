"""Proposes a machine type from the first rows of a file, for a person to check."""

import json
import keyword
import re
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import count, pairwise
from statistics import median_low
from typing import Any

import numpy as np
from django.utils.text import slugify

from fleet.definitions.headers import DEVICE, FAILURE, FAILURE_MODE, TIME, fold
from fleet.definitions.parsing import RESERVED_NAMES
from fleet.ingest.formats import DataFile
from fleet.ingest.parsing.checker import Checker
from fleet.ingest.parsing.layout import survey
from fleet.ingest.parsing.numbers import is_number, parse_quantity
from fleet.ingest.parsing.options import DateOrder, DecimalMark
from fleet.ingest.parsing.table import Table, as_text, is_missing
from fleet.ingest.parsing.times import TimeReader
from fleet.ingest.parsing.vocabulary import ANY_READINGS, split_unit
from fleet.models import MachineType
from fleet.validation.errors import InputError

MOSTLY = 0.9
MAX_CATEGORIES = 12
_IDENTIFIER = re.compile(r"(^|_)(id|udi|uid|index|row|no|nr|unnamed|column)(_\d+)?$")
_LABEL = re.compile(r"anomal|change_?point|label|target|fault|fail|alarm|(^|_)(rul|class)$")
_AGE = re.compile(r"(^|_)(age|wear|hours|runtime|cycles?|odometer|mileage)($|_)")
Settings = dict[str, object]


@dataclass(frozen=True)
class Proposal:
    source: str
    columns: dict[str, str]  # Fields by header, where only the cells gave them away.


def propose(file: DataFile, file_name: str) -> Proposal:
    table = next(file.tables(), None)
    if not table:
        raise InputError("The file has no rows.")
    options = replace(file.options, date_order=file.options.date_order or _any_order(table, file))
    guessed = _guess_keys(table, survey([table], ANY_READINGS, options).columns.headers)
    layout = survey([table], ANY_READINGS, replace(options, column={**guessed, **options.column}))
    checker = Checker(layout)
    checker.turn_to(table)
    devices = checker.devices()
    histories = _histories(devices, checker.times(devices, timedelta(days=1)))

    channels: dict[str, Settings] = {}
    left_out = []
    for header in layout.columns.ignored:
        name = _channel_name(header, {*map(fold, channels)})
        has_age = any(channel.get("role") == "age" for channel in channels.values())
        channel = _channel(name, header, table.column(header), histories.steps, has_age)
        if channel and fold(header) not in map(fold, options.column):
            channels[name] = channel
        else:
            left_out.append(header)
    if not channels:
        raise InputError("The file has no column of measurements.")

    lines = [f'key = "{_free_key(file_name)}"', *_timing(histories.cadence, checker)]
    if left_out:
        lines.append(f"# Left out, as names, labels or free text: {json.dumps(left_out)}")
    for name, channel in channels.items():
        lines += ["", f"[channels.{name}]", *(f"{k} = {_toml(v)}" for k, v in channel.items())]
        if "sample_rate_hz" in channel:
            lines.append("# Check the sample rate: it assumes that a waveform lasts one second.")
    return Proposal("\n".join(lines) + "\n", guessed)


@dataclass(frozen=True)
class _Histories:
    steps: list[tuple[int, int]]  # Each row, with the next of its device.
    cadence: timedelta | None


def _histories(devices: list[str | None], times: list[datetime | None]) -> _Histories:
    rows = defaultdict(list)
    for row in sorted(range(len(times)), key=lambda row: (bool(times[row]), times[row] or 0)):
        rows[devices[row]].append(row)
    steps = [step for history in rows.values() for step in pairwise(history)]
    pairs = ((times[row], times[following]) for row, following in steps)
    gaps = [later - time for time, later in pairs if time and later and later > time]
    return _Histories(steps, median_low(gaps) if gaps else None)


def _any_order(table: Table, file: DataFile) -> DateOrder | None:
    """An open date order is for the import to ask about. Here it could only sway the cadence."""
    with suppress(InputError):
        return survey([table], ANY_READINGS, file.options).read_time.order or DateOrder.DAY_FIRST
    return DateOrder.DAY_FIRST


def _guess_keys(table: Table, named: dict[str, str]) -> dict[str, str]:
    free = [header for header in table.headers if header not in named.values()]
    time = named.get(TIME) or next((h for h in free if _holds_times(table.column(h))), None)
    guessed = {time: TIME} if time and TIME not in named else {}
    if time and DEVICE not in named:
        times = list(map(str, table.column(time)))
        for header in free if len(set(times)) < MOSTLY * len(times) else []:
            names = list(map(str, table.column(header)))
            tells_apart = len(set(zip(names, times, strict=True))) >= MOSTLY * len(times)
            if tells_apart and len(set(names)) <= len(names) / 2 and "." not in names[0]:
                return guessed | {header: DEVICE}
    return guessed


def _holds_times(cells: list[Any]) -> bool:
    if is_number(cells[0]):  # A large count would pass for seconds since 1970.
        return False
    try:
        return all(map(TimeReader(UTC, None), cells[:20]))
    except ValueError:
        return False


def _timing(cadence: timedelta | None, checker: Checker) -> list[str]:
    if cadence is None:
        return ['cadence = "1min"  # A guess: the usual time between two readings of a machine.']
    lines = [f'cadence = "{_duration(cadence)}"']
    if (checker.has(FAILURE) or checker.has(FAILURE_MODE)) and cadence >= timedelta(hours=1):
        lines.append(f'horizon = "{_duration(7 * cadence)}"  # How far ahead risk looks.')
        lines.append(f'history = "{_duration(30 * cadence)}"  # How far back trends look.')
    return lines


def _duration(span: timedelta) -> str:
    for unit, seconds in ("d", 86_400), ("h", 3_600), ("min", 60):
        if (amount := span.total_seconds() / seconds) >= 0.99:
            return f"{min(round(amount, 1), 99_999):g}{unit}"
    return f"{max(round(span.total_seconds(), 3), 0.001):g}s"


def _channel(
    name: str, header: str, cells: list[Any], steps: list[tuple[int, int]], has_age: bool
) -> Settings | None:
    given = [cell for cell in cells if not is_missing(cell)]
    title, unit = split_unit(header)
    if not given or _IDENTIFIER.search(name) or len(header) > 100 or not header.isprintable():
        return None
    channel: Settings = {"label": title.replace("_", " ").strip()}
    if isinstance(given[0], list | np.ndarray):
        return channel | {"kind": "waveform", "sample_rate_hz": max(len(given[0]), 1)}
    distinct = {as_text(cell).casefold(): as_text(cell) for cell in given}
    if _LABEL.search(name) and (len(distinct) <= MAX_CATEGORIES or name.endswith("rul")):
        return None
    numbers = list(map(_number, cells))
    if sum(number is not None for number in numbers) < MOSTLY * len(given):
        values = sorted(distinct.values())
        is_plain = all(len(value) <= 100 and value.isprintable() for value in values)
        is_category = is_plain and 1 < len(values) <= min(MAX_CATEGORIES, len(given) / 2)
        return (
            channel | {"kind": "category", "role": "operating", "values": values}
            if is_category
            else None
        )

    pairs = [(numbers[row], numbers[following]) for row, following in steps]
    rises = [b > a for a, b in pairs if a is not None and b is not None and a != b]
    if unit or name.endswith("rpm"):
        channel["unit"] = unit or "rpm"
    if channel.get("unit") == "rpm":
        channel["role"] = "operating"
    elif rises and _AGE.search(name) and not has_age and np.mean(rises) > MOSTLY:
        channel["role"] = "age"
    elif len(rises) >= 20 and np.mean(rises) > 0.99:
        channel["kind"] = "counter"
    return channel


def _number(cell: object) -> float | None:
    with suppress(ValueError):
        return parse_quantity(as_text(cell), DecimalMark.POINT)[0]
    return None


def _channel_name(header: str, taken: Container[str]) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", split_unit(header)[0])
    name = slugify(re.sub(r"\W", " ", words)).replace("-", "_")[:40]
    if not name[:1].isalpha() or name in RESERVED_NAMES or keyword.iskeyword(name):
        name = f"channel_{name}".rstrip("_")
    return _unused(name, "_", taken)


def _free_key(file_name: str) -> str:
    stem = slugify(file_name.partition(".")[0])[:40].strip("-_")
    taken = set(map(fold, MachineType.objects.values_list("key", flat=True)))
    return _unused(stem if stem[:1].isalpha() else "machine", "-", taken)


def _unused(name: str, joint: str, taken: Container[str]) -> str:
    candidates = (f"{name}{joint}{n}" if n > 1 else name for n in count(1))
    return next(candidate for candidate in candidates if fold(candidate) not in taken)


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # Its strings, numbers and lists are TOML's too.
