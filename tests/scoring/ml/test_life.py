import numpy as np
import pandas as pd
import pytest

from fleet.definitions import parse_definition
from scoring.ml.features import make_inputs
from scoring.ml.history import line_up
from scoring.ml.life.fitting import NoWearError, fit_life
from tests.plant import LONG_AGO, failures_of

PRESS = parse_definition(
    'key="press"\ncadence="1h"\n[channels.hours]\nrole="age"\n[channels.load]\nrole="operating"'
)


def weibull_history(shape, lives=2_000):
    """Lives of scale 100, whose hazard a load of 1 doubles."""
    random = np.random.default_rng(0)
    rows = []
    for life in range(lives):
        load = life % 2
        end = 100 * (random.exponential() / 2**load) ** (1 / shape)
        ages = np.arange(0, end + 2, 2)
        rows += [(life, LONG_AGO + pd.Timedelta(hours=a), a, load, a == ages[-1]) for a in ages]
    readings = pd.DataFrame(rows, columns=["device", "time", "hours", "load", "failure"])
    return line_up(PRESS, readings, failures_of(readings))


@pytest.fixture(scope="module")
def head():
    history = weibull_history(shape=5)
    return fit_life(history, np.arange(len(history.label)), limits=[])


def judge(head, hours, load, cap=None):
    life, budget, _ = head.judge(
        PRESS, make_inputs(PRESS, pd.DataFrame([[hours, load]], columns=["hours", "load"])), cap
    )
    return life[0], budget[0]


@pytest.mark.parametrize(("hours", "load"), [(0, 0), (0, 1), (40, 0), (60, 1)])
def test_life_and_budget_match_the_weibull_formula(head, hours, load):
    def exact(chance):
        return 100 * ((hours / 100) ** 5 - np.log(1 - chance) / 2**load) ** (1 / 5) - hours

    assert judge(head, hours, load) == pytest.approx((exact(0.5), exact(0.05)), abs=4)


def test_nothing_is_promised_past_the_oldest_age_seen(head):
    assert judge(head, 500, 0) == (0, 0)


def test_life_is_capped_and_unknown_without_its_inputs(head):
    assert judge(head, 0, 0, cap=30) == (30, 30)
    assert np.isnan([*judge(head, np.nan, 0), *judge(head, 10, np.nan)]).all()


def test_failures_that_ignore_age_give_no_life_estimate():
    history = weibull_history(shape=1, lives=200)
    with pytest.raises(NoWearError, match="do not become more likely"):
        fit_life(history, np.arange(len(history.label)), limits=[])
