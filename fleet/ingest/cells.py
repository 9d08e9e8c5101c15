"""Readers for one cell. Each gives None for a missing value and raises ValueError for a bad one."""

from collections.abc import Callable

import numpy as np

from fleet.definitions import Channel
from fleet.errors import quoted
from fleet.ingest.numbers import parse_number
from fleet.ingest.table import is_missing
from fleet.limits import MAX_MAGNITUDE, MAX_NAME_LENGTH, WAVEFORM_SAMPLES

Value = float | str
CellReader = Callable[[object], Value | bytes | None]

_FLAGS = {
    **dict.fromkeys(["1", "1.0", "true", "yes", "y"], True),
    **dict.fromkeys(["0", "0.0", "false", "no", "n"], False),
}
_NO_FAILURE = {"no failure", "ok", "normal", "healthy", "0", "0.0", "false", "no"}


def reader_for(channel: Channel, decimal_mark: str | None) -> CellReader:
    if channel.kind == "category":
        return _category_reader(channel)
    if channel.kind == "waveform":
        return read_waveform
    return _number_reader(channel, decimal_mark)


def read_name(cell: object) -> str | None:
    if cell is None:
        return None
    if type(cell) not in {str, int}:
        raise ValueError(f"{quoted(cell)} is not text.")
    name = " ".join(str(cell).split())
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise ValueError(f"{quoted(cell)} must be printable, and {MAX_NAME_LENGTH} long at most.")
    return name or None


def read_flag(cell: object) -> bool | None:
    if is_missing(cell):
        return None
    try:
        return _FLAGS[str(cell).strip().casefold()]
    except KeyError:
        raise ValueError(f"{quoted(cell)} is neither 0 nor 1.") from None


def read_failure_mode(cell: object) -> str | None:
    """The mode; or an empty string, where the cell says that nothing failed."""
    mode = None if is_missing(cell) else read_name(cell)
    return "" if mode and mode.casefold() in _NO_FAILURE else mode


def read_waveform(cell: object) -> bytes | None:
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "iuf":
        pass
    elif is_missing(cell):
        return None
    elif not isinstance(cell, list) or not set(map(type, cell)) <= {int, float}:
        raise ValueError("A waveform must be a list of numbers.")
    if len(cell) not in WAVEFORM_SAMPLES:
        raise ValueError(
            f"A waveform has {WAVEFORM_SAMPLES[0]:,} to {WAVEFORM_SAMPLES[-1]:,} samples, "
            f"not {len(cell):,}."
        )
    samples = np.array(cell)
    if not (np.abs(samples) <= MAX_MAGNITUDE).all():
        raise ValueError("Every sample of a waveform must be a finite number.")
    return samples.astype("<f4").tobytes()


def _number_reader(channel: Channel, decimal_mark: str | None) -> CellReader:
    low, high = channel.range or (-MAX_MAGNITUDE, MAX_MAGNITUDE)

    def read(cell: object) -> float | None:
        if (type(cell) is float or type(cell) is int) and low <= cell <= high:
            return float(cell)
        if is_missing(cell):
            return None
        number = parse_number(str(cell), decimal_mark)
        if not low <= number <= high:
            span = f"{low:g} to {high:g} {channel.unit}".rstrip()
            raise ValueError(f"{number:g} is outside the possible range, {span}.")
        return number

    return read


def _category_reader(channel: Channel) -> CellReader:
    values = {value.strip().casefold(): value for value in channel.values}

    def read(cell: object) -> str | None:
        value = None if cell is None else values.get(str(cell).strip().casefold())
        if value is None and not is_missing(cell):
            raise ValueError(f"{quoted(cell)} is not one of {', '.join(channel.values)}.")
        return value

    return read
