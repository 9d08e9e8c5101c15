from datetime import timedelta

import pytest

from scoring.pipeline import frames
from tests.plant import LONG_AGO, reading, send


@pytest.mark.parametrize(
    ("most", "long_run", "devices", "each"), [(120, 5, 6, 20), (60, 5, 6, 10), (30, 15, 2, 15)]
)
def test_the_data_profile_loads_the_newest_readings_within_a_bound(
    pump_type, monkeypatch, most, long_run, devices, each
):
    monkeypatch.setattr(frames, "LONG_RUN", long_run)
    send(
        pump_type,
        *(
            reading({"heat": 20 + minute}, f"pump-{number}", LONG_AGO + timedelta(minutes=minute))
            for number in range(6)
            for minute in range(20)
        ),
    )
    heats = frames.sampled_readings(pump_type, most).groupby("device")["heat"].agg(sorted)
    assert heats.tolist() == [list(range(40 - each, 40))] * devices
