from datetime import timedelta

from fleet.models import Device
from scoring.series import BUCKETS, device_charts
from tests.plant import LONG_AGO, reading, send


def chart_of(pump_type, heats_by_minute):
    send(
        pump_type,
        *(
            reading({"heat": heat}, time=LONG_AGO + timedelta(minutes=minute))
            for minute, heat in heats_by_minute.items()
        ),
    )
    (chart,) = device_charts(Device.objects.get(), LONG_AGO)
    return chart


def test_thinning_loses_no_spike(pump_type):
    chart = chart_of(pump_type, dict.fromkeys(range(5_000), 50) | {1_234: 99, 4_321: 6})
    assert len(chart["y"]) <= 2 * BUCKETS + 2
    assert {*chart["y"]} == {6, 50, 99}


def test_a_line_breaks_where_the_device_was_silent_and_shows_its_limits(pump_type):
    chart = chart_of(pump_type, {0: 50, 1: 51, 500: 52})
    assert chart["y"] == [50, 51, None, 52]
    assert chart["lines"] == {"Warning above": 80, "Alarm above": 95, "Alarm below": 5}
