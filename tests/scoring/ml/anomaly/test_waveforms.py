import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from fleet.definitions import Channel
from forgewatch_site.demo.shaft_simulator import FAULTS, HEALTHY, Condition, Shaft
from scoring.ml.anomaly.waveforms import measure, measures_of, spectra, statistics
from tests.plant import LONG_AGO
from tests.rigs import SHAFT_SOURCE, learn, shaft, verdicts

RATE = 2_048
SECONDS = np.arange(RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=RATE)


def measured(samples, rpm, defect_orders=()):
    channel = Channel(kind="waveform", sample_rate_hz=RATE, defect_orders=defect_orders)
    names = [found.name for found in measures_of(channel)]
    return dict(zip(names, measure(samples[None], RATE, rpm, defect_orders)[0], strict=True))


def test_the_statistics_are_scipys():
    x = np.exp(NOISE)
    expected = (
        x.mean(),
        x.std(),
        np.sqrt(np.mean(x**2)),
        np.ptp(x),
        stats.kurtosis(x),
        stats.skew(x),
    )
    assert statistics(x[None])[0] == pytest.approx(expected)


@given(rpm=st.floats(70, 6_000), phase=st.floats(0, 6))
def test_orders_are_exact_at_any_speed(rpm, phase):
    angle = 2 * np.pi * rpm / 60 * SECONDS + phase
    found = measured(5 + 0.2 * np.sin(angle / 2) + np.sin(angle) + 0.4 * np.cos(3 * angle), rpm)
    orders = [found[name] for name in ("0.5x", "1x", "2x", "3x")]
    assert orders == pytest.approx([0.2, 1, 0, 0.4], abs=1e-6)


def test_a_tone_is_in_its_band_at_its_rms():
    found = measured(np.sqrt(2) * np.sin(2 * np.pi * 300 * SECONDS), 120)
    assert [found[f"band{n}"] for n in range(8)] == pytest.approx(np.eye(8)[3], abs=1e-6)


def test_the_envelope_shows_a_defect_at_its_order_alone():
    ringing = (1 + 0.5 * np.cos(2 * np.pi * 35 * SECONDS)) * np.sin(2 * np.pi * 700 * SECONDS)
    found = measured(ringing, rpm=600, defect_orders=(3.5, 5.4))
    hilberts = 2 * np.abs(np.fft.rfft(np.abs(signal.hilbert(ringing))))[35] / RATE
    assert [found["defect0"], found["defect1"]] == pytest.approx([hilberts, 0], abs=1e-3)
    hertz, amplitude, envelope = spectra(ringing, RATE)
    assert (hertz[amplitude.argmax()], hertz[envelope.argmax()]) == (700, 35)


@pytest.mark.parametrize("rpm", [np.nan, 0, 1e-9, 60, 20_479, 1e30])
@pytest.mark.parametrize("samples", [np.zeros(256), NOISE[:257] * 1e29, NOISE * 1e-30])
def test_odd_input_gives_no_infinity(samples, rpm):
    assert not np.isinf(list(measured(samples, rpm, (3.5,)).values())).any()


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_named(shaft_model, fault):
    found = verdicts(shaft_model, shaft([Condition(fault, 0.6)] * 20, seed=1, day=1))
    assert found["reason"].str.startswith(f"Likely {fault}").all()


def test_a_waveform_is_cut_to_the_baselines_length_but_never_stretched(shaft_model):
    readings = shaft([HEALTHY], seed=1, day=1)
    samples = readings["lower"][0]
    whole, longer, short = (
        verdicts(shaft_model, readings.assign(lower=[waveform])).iloc[0]
        for waveform in (samples, np.r_[samples, 99 * samples], samples[:256])
    )
    assert (whole.band, longer.anomaly_score) == ("clear", whole.anomaly_score)
    assert short.band == "unknown"
    assert short.reason == "Lower is missing, or too short to compare with the baseline."


def test_the_shortest_waveforms_can_be_learned():
    def cut(readings):
        return readings.map(lambda cell: cell[:256] if isinstance(cell, np.ndarray) else cell)

    model = learn(SHAFT_SOURCE, cut(shaft([HEALTHY] * 300)))
    found = verdicts(model, cut(shaft([HEALTHY] * 50 + [Condition("bearing", 1)] * 50, seed=1)))
    assert found["anomalous"][:50].mean() < 0.1 < 0.9 < found["anomalous"][50:].mean()


def test_a_sensors_offset_is_not_called_a_fault_of_the_shaft(shaft_model):
    readings = shaft([Condition("unbalance", 0.15)], seed=1, day=1)
    reason = verdicts(shaft_model, readings.assign(upper=readings["upper"] + 50))["reason"][0]
    assert reason.startswith("Upper ")


def test_devices_that_differ_are_not_taken_to_drift():
    runs = [Shaft(name, np.random.default_rng(n), gain=1 + n / 5) for n, name in enumerate("abc")]
    healthy = pd.concat(run.readings([HEALTHY] * 200, LONG_AGO) for run in runs)
    assert not learn(SHAFT_SOURCE, healthy).anomaly.shared.expectation.drift.any()
