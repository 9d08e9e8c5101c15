import numpy as np
import pandas as pd
import pytest

from scoring.ml.core.errors import CannotLearnError
from scoring.ml.training import train
from tests.rigs import FAN_SOURCE, fan, learn, verdicts

NO_EVENTS = pd.DataFrame(columns=["device", "time", "kind", "mode"])


def later(count, **settings):
    return fan(count, seed=1, at=1_000, **settings)


def shaken(readings, factor):
    return readings.assign(shake=readings["shake"] * factor)


def test_healthy_running_is_flagged_at_about_the_nominal_rate_despite_drift(fan_model):
    found = verdicts(fan_model, later(20_000))
    assert 0 < found["anomalous"].mean() < 0.015
    assert "stop" not in set(found["band"])


def test_a_constant_channel_is_not_judged(fan_model):
    same, changed = (verdicts(fan_model, later(50).assign(supply=v)) for v in (400, 401))
    assert same.equals(changed)


def test_a_drifting_channel_still_shows_a_leap(fan_model):
    assert verdicts(fan_model, later(1).assign(ambient=90))["reason"][0].startswith("Ambient 90 °C")


def test_the_reason_names_the_sensor_its_sigmas_and_what_was_expected(fan_model):
    reason = verdicts(fan_model, later(1).assign(speed=1_000, current=10, shake=3))["reason"][0]
    sigmas, expected = reason.removeprefix("Shake 3 mm/s is ").split("σ above the expected ")
    assert float(sigmas) == pytest.approx(25, abs=3)
    assert float(expected.removesuffix(" mm/s.")) == pytest.approx(2, abs=0.02)


def test_only_a_severe_fault_that_persists_stops_and_it_clears_at_once(fan_model):
    factors = [1, 9, 1, 1, 2, 2, 2, 1]
    bands = verdicts(fan_model, shaken(later(8), factors))["band"].tolist()
    assert bands == ["clear", "review", "clear", "clear", "review", "review", "stop", "clear"]


def test_a_faint_fault_shows_over_several_readings_and_does_not_stop(fan_model):
    found = verdicts(fan_model, shaken(later(100), 1.04))
    assert found["anomalous"][16:].mean() > 0.9
    assert "stop" not in set(found["band"])
    assert found["reason"].str.contains("has averaged").any()


def test_a_slow_fault_does_not_become_normal(fan_model):
    found = verdicts(fan_model, shaken(later(20_000), np.linspace(1, 1.3, 20_000)))
    assert found["anomalous"][10_000:].all()


def test_a_stopped_machine_is_no_anomaly_and_teaches_nothing():
    healthy = fan(1_000)
    healthy.loc[healthy.index % 5 < 2, ["speed", "shake", "current"]] = 3, 0, 0
    model = learn(FAN_SOURCE, healthy)
    verdict = verdicts(model, later(1).assign(speed=0, shake=0, current=np.nan)).iloc[0]
    assert (verdict.band, verdict.anomalous, verdict.reason) == (
        "clear",
        0,
        "The machine is stopped.",
    )
    assert model.anomaly.shared.readings == 600


@pytest.mark.parametrize("speeds", [(600, 800), (1_700, 2_000)])
def test_outside_the_range_it_still_detects_and_says_so(fan_model, speeds):
    readings = later(300, speeds=speeds)
    well, unwell = verdicts(fan_model, readings), verdicts(fan_model, shaken(readings, 1.5))
    assert well["anomalous"].mean() < 0.02 < 0.98 < unwell["anomalous"].mean()
    assert pd.concat([well, unwell])["reason"].str.contains("outside the calibrated range").all()


def test_what_is_present_can_flag_a_reading_but_not_clear_it(fan_model):
    gaps = later(3).assign(device=["a", "b", "c"], current=np.nan)
    gaps.loc[2, "speed"] = np.nan
    found = verdicts(fan_model, shaken(gaps, [1, 2, 2]))
    assert found["band"].tolist() == ["unknown", "review", "unknown"]
    assert found["reason"][[0, 2]].tolist() == ["Current is missing.", "Speed is missing."]


def test_a_verdict_depends_on_no_later_reading_and_few_earlier_ones(fan_model):
    readings = shaken(later(200), np.linspace(1, 1.3, 200))
    everything = verdicts(fan_model, readings.sample(frac=1, random_state=0)).set_axis(
        readings.sample(frac=1, random_state=0).index
    )
    for row in range(20, 200, 9):
        alone = verdicts(fan_model, readings[row - fan_model.past.readings : row + 1])
        assert alone.iloc[-1].tolist() == everything.loc[row].tolist()


def test_each_device_has_its_own_baseline_and_a_new_one_its_types():
    model = learn(FAN_SOURCE, pd.concat([fan(400), fan(400, seed=2, device="rough", gain=2)]))

    def flagged(device, gain):
        return verdicts(model, fan(100, seed=3, at=400, device=device, gain=gain))[
            "anomalous"
        ].mean()

    assert max(flagged("rough", 2), flagged("fan-1", 1), flagged("new", 1.5)) < 0.05
    assert min(flagged("fan-1", 2), flagged("rough", 1), flagged("new", 20)) > 0.95


def test_a_few_wild_readings_in_the_history_do_not_blunt_it():
    model = learn(FAN_SOURCE, shaken(fan(1_000), np.where(np.arange(1_000) % 25, 1, 5)))
    assert verdicts(model, shaken(later(50), 1.2))["anomalous"].all()


def test_a_fault_that_is_growing_when_training_happens_is_not_learned():
    growth = np.r_[np.ones(700), np.linspace(1, 2, 300)]
    model = learn(FAN_SOURCE, shaken(fan(1_000), growth))
    assert verdicts(model, shaken(later(50), 1.3))["anomalous"].all()


def test_readings_before_a_failure_are_not_healthy():
    readings = fan(400)
    failure = readings.loc[[199], ["device", "time"]].assign(kind="failure", mode="")
    assert train(FAN_SOURCE, readings, failure)[1].anomaly.readings == 400 - 21


@pytest.mark.parametrize(
    "channels",
    [
        "shake = {}",
        'shake = {}\nmode = { kind = "category", role = "operating", values = ["a", "b"] }',
    ],
)
def test_any_type_can_be_learned(channels):
    def readings(seed):
        steady = fan(400, seed=seed, speeds=(1_000, 1_000)).assign(mode=["a", "b"] * 200)
        return shaken(steady, [1, 3 if "mode" in channels else 1] * 200)

    model = learn(f'key = "t"\ncadence = "1s"\n[channels]\n{channels}', readings(0))
    well, unwell = (verdicts(model, shaken(readings(1), by))["anomalous"].mean() for by in (1, 1.2))
    assert well < 0.03 < 0.97 < unwell


def test_a_history_that_cannot_teach_says_what_each_head_lacks():
    with pytest.raises(
        CannotLearnError, match=r"needs 50 readings.* has 20\..*10 recorded failures"
    ):
        train(FAN_SOURCE, fan(20), NO_EVENTS)
    with pytest.raises(CannotLearnError, match="constant"):
        train(FAN_SOURCE, fan(99).assign(shake=1.0, current=np.nan, ambient=0.0), NO_EVENTS)


@pytest.mark.parametrize(
    "change",
    [
        lambda h: h.assign(current=h["current"].where(h.index > 850)),
        lambda h: h.assign(supply=h["supply"] + (h.index > 850) * h["current"]),
        lambda h: pd.concat([h[:850], shaken(fan(150, at=850, speeds=(1_700, 1_720)), 9)]),
    ],
    ids=["a sensor is fitted", "a constant comes alive", "another mode of running"],
)
def test_something_new_late_in_the_history_does_not_blind_it(change):
    model = learn(FAN_SOURCE, change(fan(1_000)))
    assert verdicts(model, shaken(later(50, speeds=(950, 1_400)), 1.3))["anomalous"].all()
