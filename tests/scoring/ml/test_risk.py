import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.definitions import Policy
from scoring.ml.features.training_set import build_training_set
from scoring.ml.risk.bands import choose_bands
from scoring.ml.risk.boosting import as_tables, fit_booster
from scoring.ml.risk.conformal import conformal_cut, failures_needed
from scoring.ml.risk.costs import Outcome, cheapest_threshold
from scoring.ml.risk.sample import Sample
from tests.plant import MILL, simulated_history


def calibrated_sample(rows, seed=0, shape=0.05):
    random = np.random.default_rng(seed)
    risk = random.beta(shape, 1, rows)
    return Sample.of(risk, random.random(rows) < risk, np.arange(rows))


def test_the_tables_give_exactly_the_boosters_risk():
    history = build_training_set(MILL, *simulated_history(devices=1))
    inputs = history.inputs
    inputs.values[::17, 4] = inputs.values[::19, 0] = np.nan
    inputs.values[inputs.values[:, 0] == 1, 0] = 2
    booster = fit_booster(inputs, history.label, seed=0)
    inputs.values[::5, 0] = 1  # A category that the booster never saw.
    tables = as_tables(booster)
    np.testing.assert_allclose(
        tables.risk(tables.contributions(inputs.values)),
        booster.predict_proba(inputs.values)[:, 1],
        atol=1e-12,
    )


def test_the_saving_matches_the_published_figure():
    outcome = Outcome(caught=56, missed=12, false_alarms=11, quiet=1_921)
    assert outcome.saving(MILL.costs) == pytest.approx(495_980)


def test_on_calibrated_risks_the_cheapest_threshold_is_where_stopping_breaks_even():
    threshold = cheapest_threshold(calibrated_sample(200_000), MILL.costs)
    assert threshold == pytest.approx(1_620 / (0.85 * 12_700), abs=0.02)


def test_the_conformal_cut_keeps_its_promise_on_new_failures():
    random = np.random.default_rng(0)
    # For uniform risks, the cut is itself the share of new failures that fall below it.
    misses = [conformal_cut(random.random(49), miss_rate=0.1) for _ in range(300)]
    assert 0.07 < np.mean(misses) <= 0.105


@given(st.sampled_from([0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5]))
def test_the_smallest_promised_sample_is_enough(miss_rate):
    risks = np.linspace(0.1, 0.9, failures_needed(miss_rate))
    assert conformal_cut(risks, miss_rate) in risks[:2]


def test_too_few_failures_get_no_promise():
    bands = choose_bands(calibrated_sample(100), MILL.costs, Policy())
    assert (bands.basis, bands.promised_miss_rate) == ("few failures", None)


def test_a_promise_that_would_flood_review_yields_to_the_budget():
    random = np.random.default_rng(0)
    risk = random.uniform(0, 0.04, 10_000)
    failed = random.random(10_000) < risk
    bands = choose_bands(Sample.of(risk, failed, np.arange(10_000)), MILL.costs, Policy())
    assert bands.basis == "review budget"
    assert np.mean(risk >= bands.clear_below) == pytest.approx(0.05)
    assert bands.promised_miss_rate > 0.8
