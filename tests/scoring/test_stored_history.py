import pandas as pd
import pytest

from scoring.ml.features.inputs import wanted_rows
from scoring.training import stored_history
from tests.plant import minutes_ago, reading, send


@pytest.mark.parametrize("room", [7, 20, 1_000])
def test_every_reading_comes_once_however_small_the_parts(pump_type, monkeypatch, room):
    counts = {"short": 3, "long": 60, "exact": 7, "last": 14}
    heats = iter(range(100))
    send(
        pump_type,
        *(
            reading({"heat": next(heats)}, name, minutes_ago(count - step))
            for name, count in counts.items()
            for step in range(count)
        ),
    )
    monkeypatch.setattr(stored_history, "MAX_PART_ROWS", room)
    with stored_history.stored_history(pump_type) as history:
        parts = [part[wanted_rows(part)] for part in history]
    assert sorted(pd.concat(parts)["heat"]) == list(range(84))
    assert max(map(len, parts)) <= 2 * room
