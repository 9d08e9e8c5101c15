import numpy as np
import pandas as pd
import pytest

from benchmarks.anomaly_plants import closed_loop
from benchmarks.anomaly_sets import NORMAL
from tests.rigs import learn, verdicts


@pytest.fixture(scope="module")
def loop():
    plant = closed_loop(np.random.default_rng(100))
    return plant, learn(plant.type_source, plant.healthy)


def test_a_close_relation_that_breaks_is_found_though_each_sensor_stays_in_range(loop):
    plant, model = loop
    flagged = verdicts(model, plant.test)["anomalous"].groupby(plant.faults).mean()
    assert flagged[NORMAL] < 0.03 < 0.85 < flagged["broken tie"]


def test_a_verdict_needs_no_more_past_than_the_model_asks_for(loop):
    plant, model = loop
    everything = verdicts(model, plant.test)
    for row in range(980, 1_260, 31):
        alone = verdicts(model, plant.test.iloc[row - model.past.readings : row + 1])
        assert alone.iloc[-1].tolist() == everything.loc[row].tolist()


def test_nothing_is_predicted_across_a_gap_or_without_times(loop):
    plant, model = loop
    scattered = plant.test[:1_000:40]
    timeless = scattered.drop(columns="time")
    found = pd.concat([verdicts(model, scattered), verdicts(model, timeless)])
    assert found["anomalous"].mean() < 0.05


def test_independent_readings_get_none():
    plant = closed_loop(np.random.default_rng(100))
    shuffled = plant.healthy.sample(frac=1, random_state=0).assign(time=plant.healthy["time"].array)
    assert learn(plant.type_source, shuffled).anomaly.shared.autoregression is None
