import numpy as np
import pandas as pd
import pytest

from fleet.definitions import parse_definition
from scoring.ml.features.batch import FeatureBatch
from scoring.ml.features.inputs import features_of
from scoring.ml.life.by_age_fitting import fit_age_life
from scoring.ml.limits.fitting import learn_limits
from scoring.ml.risk.fitting import fit_risk_model
from tests.plant import LONG_AGO, MILL, failures_of, training_set

KILN = parse_definition("""
key = "kiln"
cadence = "1h"
[channels.fuel]
kind = "category"
values = ["gas", "oil", "coal"]
[channels.pressure]
unit = "bar"
[channels.flow]
[channels.damp]
[channels.hours]
role = "age"
[derived]
soot = "hours * damp"
""")
ROWS = 4_000


def kiln_history(fails, seed=0):
    random = np.random.default_rng(seed)
    readings = pd.DataFrame(
        {
            "device": 0,
            "time": pd.date_range(LONG_AGO, periods=ROWS, freq="1h"),
            "fuel": random.choice(["gas", "oil", "coal"], ROWS),
            "pressure": random.normal(5, 1, ROWS).round(2),
            "flow": random.uniform(0, 100, ROWS).round(1),
            "damp": random.uniform(0, 1, ROWS).round(3),
            "hours": np.arange(ROWS) % 100,
        }
    )
    readings["failure"] = fails(readings, random.random(ROWS))
    return training_set(KILN, readings, failures_of(readings))


def titles(history, seed=0):
    limits = learn_limits(history, np.arange(ROWS), seed)
    return {frozenset(limit.title(features_of(KILN)).split(" and ")) for limit in limits}


def test_the_limits_of_a_machine_with_other_physics_are_found():
    def fails(r, luck):
        starved = (r.flow < 20) & (r.damp > 0.8)
        return (r.pressure > 7) | starved | ((r.fuel == "oil") & (r.flow > 95)) | (luck < 0.005)

    assert titles(kiln_history(fails)) == {
        frozenset({"pressure over 7 bar"}),
        frozenset({"flow under 20", "damp over 0.8"}),
        frozenset({"fuel oil", "flow over 95"}),
    }


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.3, 0.5])
@pytest.mark.parametrize("seed", range(2))
def test_nothing_is_found_in_noise(rate, seed):
    assert not titles(kiln_history(lambda r, luck: luck < rate, seed), seed)


def test_a_gentle_slope_is_left_to_the_additive_model():
    assert not titles(kiln_history(lambda r, luck: luck < 0.3 * r.damp**3))


def test_limits_may_explain_every_failure():
    history = kiln_history(lambda r, luck: r.pressure > 7)
    rows = np.arange(ROWS)
    risk = fit_risk_model(history, rows, 0).risk(history.inputs.values, history.earlier(rows))
    assert risk[history.label].min() > 0.95
    assert risk[~history.label].max() < 0.001


def test_a_budget_ends_at_the_limit_that_age_will_cross():
    history = kiln_history(lambda r, luck: r.hours * r.damp > 70)
    life = fit_age_life(history, np.arange(ROWS), learn_limits(history, np.arange(ROWS), 0)).head
    now = {"fuel": "gas", "pressure": 5, "flow": 50, "damp": [1, 0.875, 1], "hours": [30, 30, 75]}
    figures = life.judge(FeatureBatch(KILN, None, pd.DataFrame(now)), KILN).figures
    assert figures["life_budget"] == pytest.approx([40, 50, 0], abs=0.3)


def test_the_mills_documented_rules_are_found_in_the_published_data(datasets):
    table = pd.read_csv(datasets / "ai4i/ai4i2020.csv")
    readings = table.iloc[:, 2:9].set_axis([*MILL.channels, "failure"], axis=1)
    readings = readings.assign(device=0, time=pd.date_range(LONG_AGO, periods=10_000, freq="5min"))
    history = training_set(MILL, readings, failures_of(readings))
    limits = learn_limits(history, np.arange(10_000), 0)
    assert {frozenset(limit.title(features_of(MILL)).split(" and ")) for limit in limits} >= {
        frozenset({"temperature gap under 8.6 K", "speed under 1,380 rpm"}),
        frozenset({"tool strain over 11,000 min·Nm", "grade L"}),
        frozenset({"power over 9,000 W"}),
        frozenset({"power under 3,500 W"}),
    }
