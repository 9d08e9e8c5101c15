"""Reads vibration as recorders save it: WAV, MATLAB, TDMS and UFF 58."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
from scipy import io as scipy_io

from fleet.definitions.headers import fold
from fleet.ingest.formats.header import HeaderFinder
from fleet.ingest.formats.sample_rows import ELAPSED, check_rate, piece_length
from fleet.ingest.formats.signatures import Format
from fleet.ingest.formats.text import check_size
from fleet.ingest.parsing.table import About, Table, check_width
from fleet.validation.errors import InputError
from fleet.validation.limits import MAX_RECORDING_BYTES, WAVEFORM_SAMPLES

_RATE_NAMES = {
    "fs",
    "sr",
    "rate",
    "samplerate",
    "samplingrate",
    "samplingfrequency",
    "sampleratehz",
}


@dataclass
class Recording:
    signals: dict[str, Any] = field(default_factory=dict)  # Samples, by header.
    rates: dict[str, float] = field(default_factory=dict)  # Of those whose rate is stated.
    settings: dict[str, float] = field(default_factory=dict)  # Such as the speed.
    start: str = ""
    remark: str = ""

    def add(self, name: str, unit: str, samples: Any, rate: float | None) -> None:
        if np.asarray(samples).dtype.kind in "iuf":
            header = f"{name} [{unit}]" if unit else name
            if header in self.signals:
                header += f" #{len(self.signals) + 1}"
            self.signals[header] = np.asarray(samples)
            self.rates |= {header: float(f"{rate:.9g}")} if rate else {}


def tables(
    stream: IO[bytes], kind: Format, finder: HeaderFinder, max_bytes: int | None
) -> Iterator[Table]:
    limit = max_bytes or MAX_RECORDING_BYTES
    content = stream.read(limit + 1)
    check_size(len(content), limit)
    try:
        with warnings.catch_warnings(action="ignore"):
            recording = _READERS[kind](content, limit)
    except ImportError:
        raise InputError(
            f"This is a {kind.name} file. To read it, install forgewatch[vibration]."
        ) from None
    except InputError:
        raise
    except Exception as error:  # These libraries raise whatever a damaged file leads them to.
        raise InputError(f"Cannot read this {kind.name} file: {error}") from None
    if not recording.signals:
        raise InputError(f"This {kind.name} file holds no signal over time.")
    yield _table(_named(recording, finder), finder)


def _named(recording: Recording, finder: HeaderFinder) -> Recording:
    """A lone signal is the type's lone waveform, whatever the recorder called it."""
    (header, *others), channels = recording.signals, list(finder.vocabulary.sample_rates)
    if others or len(channels) != 1 or not finder.is_free(header):
        return recording
    name = channels[0] + "".join(re.findall(r" \[.*\]$", header))
    recording.signals = {name: recording.signals[header]}
    recording.rates = {name: recording.rates[header]} if recording.rates else {}
    return recording


def _table(recording: Recording, finder: HeaderFinder) -> Table:
    """A recording that outlasts the type's cadence makes several readings."""
    vocabulary, rows = finder.vocabulary, dict[float, dict[str, Any]]()
    check_width(recording.signals)
    for header, samples in recording.signals.items():
        wanted = vocabulary.sample_rates.get(finder.field_of(header) or "")
        if wanted and header in recording.rates:
            check_rate(header, recording.rates[header], wanted)
        rate = recording.rates.get(header, wanted)
        length = piece_length(rate, vocabulary) if wanted and rate else WAVEFORM_SAMPLES[-1]
        starts = range(0, max(1, len(samples) - WAVEFORM_SAMPLES[0] + 1), length)
        for start in starts:
            end = start + length
            if start == starts[-1] and len(samples) - start in WAVEFORM_SAMPLES:
                end = len(samples)
            seconds = round(start / rate, 6) if rate else 0
            row = rows.setdefault(seconds, {ELAPSED: seconds, **recording.settings})
            row[header] = samples[start:end]
    remarks = [recording.remark] if recording.remark else []
    if unstated := recording.signals.keys() - recording.rates.keys():
        remarks.append(f"No sample rate is stated for {', '.join(sorted(unstated))}. Check it.")
    about = About(start=recording.start, sample_rates=recording.rates, remarks=remarks)
    return Table.of([rows[seconds] for seconds in sorted(rows)], about=about, place_name="piece")


def _wav(content: bytes, limit: int) -> Recording:
    rate, samples = scipy_io.wavfile.read(BytesIO(content))
    recording = Recording()
    if samples.dtype.kind in "iu":
        span = np.iinfo(samples.dtype)
        half = (span.max - span.min + 1) / 2
        samples = (samples.astype(np.float32) - (span.min + half)) / half
        recording.remark = "A WAV file has no unit. Its full scale is read as ±1."
    for number, signal in enumerate(samples.reshape(len(samples), -1).T, 1):
        recording.add(f"channel {number}", "", signal, rate)
    return recording


def _matlab(content: bytes, limit: int) -> Recording:
    listed = scipy_io.whosmat(BytesIO(content))
    check_size(sum(8 * int(np.prod(shape, dtype=float)) for _, shape, _ in listed), limit)
    # What a struct unpacks to cannot be known beforehand, so a request's body may hold none.
    opaque = {"cell", "object"} | ({"struct"} if limit < MAX_RECORDING_BYTES else set())
    names = [name for name, _, kind in listed if kind not in opaque]
    loaded = scipy_io.loadmat(BytesIO(content), variable_names=names, simplify_cells=True)
    arrays = dict(_numeric(loaded))
    recording = Recording(settings={n: float(a) for n, a in arrays.items() if not a.ndim})
    stated = [name for name in recording.settings if fold(name.split(".")[-1]) in _RATE_NAMES]
    rate = recording.settings.pop(stated[0]) if stated else None
    for name in [name for name, a in arrays.items() if fold(name) in {"t", "time"} and a.ndim == 1]:
        rate = rate or 1 / float(np.median(np.diff(arrays[name])))
        del arrays[name]
    for name, array in arrays.items():
        if array.ndim == 1:
            recording.add(name, "", array, rate)
        elif array.ndim == 2:
            for number, signal in enumerate(array.T if len(array) > array.shape[1] else array, 1):
                recording.add(f"{name} {number}", "", signal, rate)
    return recording


def _numeric(variables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _numeric(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | int | float) and np.asarray(value).dtype.kind in "iuf":
            yield prefix + name, np.asarray(value)


def _tdms(content: bytes, limit: int) -> Recording:
    from nptdms import TdmsFile

    recording = Recording()
    for group in TdmsFile.read(BytesIO(content)).groups():
        for channel in group.channels():
            stated = channel.properties
            step, start = stated.get("wf_increment"), stated.get("wf_start_time")
            recording.add(
                channel.name, stated.get("unit_string", ""), channel[:], step and 1 / step
            )
            if start is not None and start > np.datetime64("1990"):  # Else it counts from zero.
                recording.start = recording.start or f"{start}Z"
    return recording


def _uff(content: bytes, limit: int) -> Recording:
    import pyuff

    recording = Recording()
    with TemporaryDirectory(prefix="forgewatch-") as folder:
        (path := Path(folder, "recording.uff")).write_bytes(content)
        file = pyuff.UFF(str(path))
        functions = [file.read_sets(n) for n, kind in enumerate(file.get_set_types()) if kind == 58]
    for function in functions:
        if function["func_type"] == 1 and function["abscissa_spacing"] == 1:  # Over even time.
            if len(function["data"]) != function["num_pts"]:
                raise ValueError("it has fewer or more samples than it states.")
            unit = function["ordinate_axis_units_lab"].removeprefix("NONE")
            recording.add(function["id1"], unit, function["data"], 1 / function["abscissa_inc"])
            with suppress(ValueError):
                start = datetime.strptime(function["id3"], "%d-%b-%y %H:%M:%S")  # noqa: DTZ007
                recording.start = recording.start or start.isoformat()
    return recording


_READERS: dict[Format, Callable[[bytes, int], Recording]] = {
    Format.WAV: _wav,
    Format.MATLAB: _matlab,
    Format.TDMS: _tdms,
    Format.UFF: _uff,
}
