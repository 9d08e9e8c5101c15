"""Measures a vibration waveform: statistics, shaft orders, band energies and its envelope."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import fft

from fleet.definitions import Channel
from fleet.text.wording import number
from scoring.ml.core.arrays import Floats

STATISTICS = {
    "mean": "mean",
    "std": "deviation",
    "rms": "RMS",
    "p2p": "peak to peak",
    "kurtosis": "kurtosis",
    "skewness": "skewness",
}
ORDERS = {0.5: "looseness", 1: "unbalance", 2: "misalignment", 3: "misalignment"}
BAND_EDGES = np.array([0, 1, 2, 4, 6, 8, 10, 12, 16]) / 16  # Of half the sample rate.
ENVELOPE_FROM = 1 / 8  # Likewise. Impacts ring a housing far above the shaft's own orders.
DEFECT_TOLERANCE = 0.02  # Rolling elements slip, so a defect is never exactly at its order.
TURNS_PER_SEGMENT = 8  # Over more, a speed that is 1% off would hide the third order.
TINY = 1e-100


class Measure(NamedTuple):
    name: str
    label: str
    has_unit: bool = True
    fault: str | None = None  # What a rise points to.


def measures_of(channel: Channel) -> list[Measure]:
    """What the columns of `measure` are."""
    hertz = BAND_EDGES * (channel.sample_rate_hz or 0) / 2
    return [
        *(Measure(n, label, n not in {"kurtosis", "skewness"}) for n, label in STATISTICS.items()),
        *(Measure(f"{o}x", f"{o}× amplitude", fault=fault) for o, fault in ORDERS.items()),
        *(
            Measure(
                f"band{n}", f"{number(low)}–{number(high)} Hz level", fault="bearing" if n else None
            )
            for n, (low, high) in enumerate(pairwise(hertz))
        ),
        Measure("impacts", "impact index", has_unit=False, fault="bearing"),
        Measure("envelope", "envelope peak", fault="bearing"),
        *(
            Measure(f"defect{n}", f"envelope at {order:g}×", fault="bearing")
            for n, order in enumerate(channel.defect_orders)
        ),
    ]


def measure(
    windows: Floats, rate_hz: float, rpm: float, defect_orders: tuple[float, ...]
) -> Floats:
    """A row for each of some windows of one length. Without a speed, orders are NaN."""
    windows = windows.astype(np.float64)
    turns_per_sample = rpm / 60 / rate_hz
    amplitudes, rest = _split_orders(windows, turns_per_sample)
    transform = fft.rfft(rest)
    power = 2 * np.abs(transform / rest.shape[1]) ** 2
    bands = np.add.reduceat(power, (BAND_EDGES[:-1] * power.shape[1]).astype(int), axis=1)
    envelope = _envelope(transform, rest.shape[1])
    energy = envelope**2
    impacts = (energy**2).mean(axis=1) / (energy.mean(axis=1) ** 2 + TINY)
    lines = _amplitudes(envelope)
    defects = [_peak_near(lines, o * turns_per_sample * rest.shape[1]) for o in defect_orders]
    whole = statistics(_whole_turns(windows, turns_per_sample))
    return np.column_stack(
        [whole, amplitudes, np.sqrt(bands), impacts, lines.max(axis=1), *defects]
    )


def statistics(windows: Floats) -> Floats:
    """The STATISTICS of each row. Kurtosis is the excess over a normal distribution's."""
    mean = windows.mean(axis=1, dtype=np.float64)
    centred = windows - mean[:, None]
    squared = centred * centred
    variance = squared.mean(axis=1)
    return np.column_stack(
        [
            mean,
            np.sqrt(variance),
            np.sqrt(variance + mean**2),
            np.ptp(windows, axis=1),
            (squared * squared).mean(axis=1) / (variance**2 + TINY) - 3,
            (squared * centred).mean(axis=1) / (variance**1.5 + TINY),
        ]
    )


def spectra(samples: Floats, rate_hz: float) -> tuple[Floats, Floats, Floats]:
    """Frequencies, and at each the amplitude of a waveform and of its envelope."""
    window = samples.astype(np.float64)[None]
    taper = np.hanning(len(samples))
    tapered = (window - window.mean()) * taper / taper.mean()
    envelope = _envelope(fft.rfft(window), len(samples))
    hertz = fft.rfftfreq(len(samples), 1 / rate_hz)
    return hertz, _amplitudes(tapered)[0], _amplitudes(envelope)[0]


def _whole_turns(windows: Floats, turns_per_sample: float) -> Floats:
    """A part of a turn would make the statistics depend on where in it the window began."""
    turns = np.floor(windows.shape[1] * turns_per_sample)
    return windows[:, : max(round(turns / turns_per_sample), 2)] if turns >= 1 else windows


def _split_orders(windows: Floats, turns_per_sample: float) -> tuple[Floats, Floats]:
    """The amplitude at each order, and the waveform without them.

    Least squares at the exact frequencies, since a slow shaft's orders fall between an FFT's bins.
    """
    count, length = windows.shape
    turns = length * turns_per_sample
    if not (turns >= 1 and max(ORDERS) * turns_per_sample < 0.5):
        return np.full((count, len(ORDERS)), np.nan), windows - windows.mean(axis=1, keepdims=True)
    size = length // max(1, int(turns // TURNS_PER_SEGMENT))
    segments = windows[:, : length - length % size].reshape(-1, size)
    half = np.exp(1j * np.pi * turns_per_sample * np.arange(size))
    once = half * half
    tones = np.array([half, once, once * once, once * once * once])
    basis = np.vstack([tones.real, tones.imag, np.ones(size)])
    weights = np.linalg.solve(basis @ basis.T, basis @ segments.T).T
    power = (weights[:, :-1] ** 2).reshape(count, -1, 2, len(ORDERS)).sum(axis=2).mean(axis=1)
    return np.sqrt(power), (segments - weights @ basis).reshape(count, -1)


def _envelope(transform: Floats, length: int) -> Floats:
    """The magnitude of the high band's analytic signal."""
    return 2 * np.abs(fft.ifft(transform[:, int(ENVELOPE_FROM * length / 2) :], length))


def _amplitudes(windows: Floats) -> Floats:
    return 2 * np.abs(fft.rfft(windows - windows.mean(axis=1, keepdims=True))) / windows.shape[1]


def _peak_near(lines: Floats, position: float) -> Floats:
    if not 1 <= position < lines.shape[1] - 1:
        return np.full(len(lines), np.nan)
    low, high = position * (1 - DEFECT_TOLERANCE), position * (1 + DEFECT_TOLERANCE)
    return np.linalg.norm(lines[:, int(low) : int(high) + 2], axis=1)
