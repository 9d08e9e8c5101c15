from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from scoring.ml.features.splits import group_rows, three_way
from tests.fleets import DRIVE, FAN, daily, events
from tests.plant import LONG_AGO, MILL, simulated_history, training_set


def lined_up(wear, events, definition=MILL):
    """Device a has a reading every five minutes; device b has one, at the start."""

    def at(minutes):
        return LONG_AGO + timedelta(minutes=minutes)

    rows = [("b", at(0), 0), *(("a", at(5 * n), age) for n, age in enumerate(wear))]
    return training_set(
        definition,
        pd.DataFrame(rows[::-1], columns=["device", "time", "tool_wear_min"]),
        pd.DataFrame(
            [("a", at(m), kind) for m, kind in events], columns=["device", "time", "kind"]
        ),
    )


def test_a_failure_belongs_to_the_last_reading_of_its_own_device():
    history = lined_up([1, 2, 3, 4], [(0, "failure"), (12, "failure"), (5_000, "failure")])
    assert history.label.tolist() == [True, False, True, False, False]


def test_a_horizon_labels_the_run_up_to_a_failure():
    definition = replace(MILL, horizon=timedelta(minutes=6))
    history = lined_up([1, 2, 3, 4], [(10, "failure")], definition)
    assert history.label.tolist() == [False, True, True, False, False]
    assert history.failed.tolist() == [False, False, True, False, False]


def test_a_reset_or_a_renewal_starts_a_life_but_a_failure_does_not():
    history = lined_up([100, 99.9, 3, 4, 5], [(0, "failure"), (17, "renewal")])
    assert history.life.tolist() == [0, 0, 1, 1, 2, 3]


def test_no_life_stands_in_two_parts_of_a_split():
    history = training_set(MILL, *simulated_history())
    grouping = group_rows(history)
    split = three_way(history, seed=0)
    assert grouping.unit == "life"
    assert sum(len({*history.life[part]}) for part in split) == len({*history.life})
    assert sum(map(len, split)) == len(history.life)


def drive_labels(days, *happenings, others=()):
    """Of device a: F for a run-up to failure, h for healthy, and ? for unknown."""
    frames = [daily(name, attribute1=range(days)) for name in ("a", *others)]
    ends = [events((days - 1, "failure"), device=name) for name in others]
    definition = replace(DRIVE, horizon=timedelta(days=2), history=None)
    history = training_set(definition, pd.concat(frames), pd.concat([events(*happenings), *ends]))
    return "".join(np.where(history.label, "F", np.where(history.known, "h", "?"))[:days])


@pytest.mark.parametrize(
    ("happenings", "expected"),
    [
        ([], "hhhhhhhh??"),
        ([(9, "failure")], "hhhhhhhFFF"),
        ([(10.5, "failure")], "hhhhhhhh?F"),
        ([(2.5, "failure")], "hFF??hhh??"),
        ([(2, "failure"), (3, "failure")], "FFF???hh??"),
        ([(2, "failure"), (2.5, "repair")], "FFFhhhhh??"),
        ([(4.5, "renewal"), (6, "failure")], "hhh??FF???"),
    ],
)
def test_a_label_is_an_outcome_that_was_seen(happenings, expected):
    assert drive_labels(10, *happenings) == expected


def test_where_failures_are_final_a_device_that_reports_on_is_not_healthy():
    assert drive_labels(10, (2, "failure"), others="bcd") == "FFF???????"


def test_a_failure_after_a_reset_of_age_is_not_blamed_on_the_life_before():
    history = training_set(
        FAN, daily(heat=[1, 2, 3, 4]).assign(days=[70, 71, 1, 2]), events((3, "failure"))
    )
    assert history.label.tolist() == history.known.tolist() == [False, False, True, True]


def test_an_age_is_never_compared_with_another_devices():
    readings = pd.concat(
        [daily("a", heat=[1]).assign(days=90), daily("b", heat=[1, 2]).assign(days=[None, 3])]
    )
    assert training_set(FAN, readings, events()).life.tolist() == [0, 1, 1]
