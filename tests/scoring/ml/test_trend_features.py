from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoring.ml.features.batch import FeatureBatch
from scoring.ml.features.events import note_renewals
from scoring.ml.features.trends import Trends
from scoring.ml.features.windows import totals
from tests.fleets import FAN, daily, day, events, fans
from tests.plant import training_set

TRENDS = Trends(FAN.history, numbers=[2], counters=[3], loads=[1], norms=None)
NAN = np.nan

figures = st.one_of(st.just(NAN), st.floats(0, 1e9), st.integers(0, 3))


@st.composite
def records(draw):
    """Two devices with uneven gaps, missing values, resets and a replacement, in any order."""
    frames = []
    for device in "ab":
        row = st.tuples(st.sampled_from([0.25, 1, 1, 1, 3, 25]), figures, figures, figures)
        waits, speed, heat, trips = zip(*draw(st.lists(row, min_size=1, max_size=25)), strict=True)
        days = np.cumsum(waits).tolist()
        frames.append(daily(device, days, speed=speed, heat=heat, trips=trips))
    readings = pd.concat(frames).sample(frac=1, random_state=draw(st.integers(0, 9)))
    renewal = events((draw(st.integers(0, 60)), "renewal"))
    return note_renewals(readings.reset_index(drop=True), renewal)


def inputs_of(readings, trends=TRENDS):
    return FeatureBatch(FAN, trends, readings).inputs


def last(readings, label):
    inputs = inputs_of(readings)
    column = [feature.label for feature in inputs.features].index(label)
    return inputs.values[-1, column], inputs.state(len(inputs) - 1, column)


@given(records(), st.data())
def test_a_reading_owes_nothing_to_later_rows_older_rows_or_other_devices(readings, data):
    row = data.draw(st.sampled_from(readings.index.tolist()))
    own = readings.loc[row]
    within = readings["time"].between(own["time"] - FAN.history, own["time"])
    past = readings[within & (readings["device"] == own["device"])]
    alone = inputs_of(past.assign(is_context=past.index != row))
    np.testing.assert_array_equal(alone.values[0], inputs_of(readings).values[row])


@given(st.lists(st.integers(0, 99), min_size=1, max_size=70), st.data())
def test_window_totals_match_plain_sums(values, data):
    first, end = (data.draw(st.integers(0, len(values) - 1)) for _ in range(2))
    arrays = np.array(values, dtype=float), np.array([first]), np.array([end])
    assert totals(*arrays)[0] == sum(values[first : end + 1])
    assert totals(*arrays, np.maximum)[0] == max(values[first : end + 1], default=0)


@pytest.mark.parametrize(
    ("days", "trips", "words"),
    [
        (None, [0, 0, 0, 5, 20, 38], "trips rose from 0 to 38 in 3 days"),
        (None, [4, 9], "trips rose from 4 to 9 in 1 day"),
        ([0, 1, 10], [2, 2, 7], "trips rose from 2 to 7 in 9 days"),
        (None, [1, 1, NAN, NAN, 6], "trips rose from 1 to 6 in 3 days"),
        (None, [900, 900, 910, 2, 3], "trips rose by 13 in 3 days"),
        (None, [50], "trips did not change in 3 days"),
    ],
)
def test_a_counters_rise_survives_gaps_missing_values_and_resets(days, trips, words):
    assert last(daily(days=days, trips=trips), "rise of trips in 3 days")[1] == words


def test_a_numbers_measures_match_their_definitions():
    heat = np.array([50, 52, 51, 49, 50, 53, 60, 63, 66.0])
    readings = daily(heat=heat)
    assert last(readings, "mean heat over 3 days")[0] == 63
    assert last(readings, "change in heat over 1 day")[1] == "heat rose from 63 to 66 °C in 1 day"
    for label, expected in {
        "change in heat over 3 days": heat[6:].mean() - heat[3:6].mean(),
        "deviation of heat over 20 days": heat.std(),
        "z-score of heat over 20 days": (66 - heat.mean()) / heat.std(),
        "drift of heat from its baseline": heat[2:].mean() - heat[:5].mean(),
    }.items():
        assert last(readings, label)[0] == pytest.approx(expected)


def test_gaps_are_measured():
    readings = daily(days=[0, 1, 6, 8], heat=[1, 1, 1, 1])
    assert last(readings, "longest gap in 20 days")[0] == 5
    assert last(readings, "time since the reading before")[0] == 2


def test_a_replacement_or_a_reset_of_age_starts_afresh():
    readings = daily(heat=[90, 95, 40], trips=[3, 9, 30])
    fresh = inputs_of(readings[2:]).values[0, 1:]
    for renewed in (
        note_renewals(readings, events((1.5, "renewal"))),
        readings.assign(days=[8, 9, 1]),
    ):
        np.testing.assert_array_equal(inputs_of(renewed).values[2, 1:], fresh)


def test_rows_without_a_time_are_a_cadence_apart_and_a_repeat_replaces_its_twin():
    readings = daily(heat=[50, 60, 80], trips=[0, 1, 5])
    expected = inputs_of(readings).values
    untimed = readings.assign(time=readings["time"].where(readings["heat"] < 0))
    np.testing.assert_array_equal(inputs_of(untimed).values, expected)
    corrected = pd.concat([readings[1:2].assign(heat=999), readings])
    np.testing.assert_array_equal(inputs_of(corrected).values[1:], expected)


def test_a_jittered_clock_does_not_change_which_readings_a_span_holds():
    readings = daily(trips=[0, 1, 3, 7, 15])
    readings.loc[1, "time"] = day(1) + timedelta(hours=2)
    assert last(readings, "rise of trips in 3 days")[0] == 14


def test_a_change_of_operating_point_is_no_trend():
    trends = training_set(FAN, *fans(wear=0)).trends
    speed = np.array([600, 600, 1500, 1500])
    inputs = inputs_of(
        trends=trends, readings=daily(speed=speed, heat=20 + speed / 15 + [0, 0, 0, 5])
    )
    column = [f.label for f in inputs.features].index("change in heat above its norm over 1 day")
    assert inputs.values[2:, column] == pytest.approx([0, 5], abs=0.6)
    assert inputs.state(3, column).endswith("°C in 1 day at a like load")


def test_the_columns_are_those_that_stored_models_were_fitted_to():
    """A model knows its features by position. To change them, raise `Model.format`."""
    measures = [feature.name.split(",")[0] for feature in TRENDS.features(FAN)[4:]]
    spans = ["1 day", "3 days", "7 days", "14 days", "20 days"]
    assert measures == [
        *(f"heat mean {span}" for span in spans),
        *(f"heat change {span}" for span in spans[:-1]),
        *("heat deviation", "heat z-score", "heat drift"),
        *(f"trips {measure} {span}" for span in spans for measure in ("rise", "growth")),
        *("trips rises", "trips quiet", "speed mean", "last gap", "longest gap", "time on record"),
    ]
