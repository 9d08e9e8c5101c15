import pytest

from fleet.ingest.parsing.options import Options
from fleet.ingest.storage.gateway import receive
from fleet.models import Device
from maintenance.work.actions import log_action
from scoring.models import DeviceState
from scoring.pipeline.status import devices_with_status
from tests.plant import actor, minutes_ago, reading, send, table


def shown():
    return devices_with_status(actor()).values_list("status", "doubt").get()


@pytest.mark.parametrize(
    ("heat", "age", "expected"),
    [(20, 1, ("clear", "")), (20, 61, ("unknown", "silent")), (99, 61, ("stop", "silent"))],
)
def test_silence_ends_a_clear_but_not_a_stop(pump_type, heat, age, expected):
    send(pump_type, reading({"heat": heat}, time=minutes_ago(age)))
    assert shown() == expected


def test_a_device_is_not_clear_until_its_readings_are_scored(pump_type):
    pump_type.devices.create(name="mill-1")
    assert shown() == ("unknown", "no readings")
    receive(pump_type, table(reading({"heat": 20}, time=minutes_ago(1))), Options())
    assert shown() == ("unknown", "unscored")
    send(pump_type)
    DeviceState.objects.update(scored_at=minutes_ago(1))
    receive(pump_type, table(reading({"heat": 99})), Options())
    assert shown() == ("unknown", "unscored")


def test_after_a_repair_the_device_waits_for_its_next_reading(pump_type):
    send(pump_type, reading({"heat": 99}))
    log_action(Device.objects.get(), "repair", actor("planner"))
    assert shown() == ("unknown", "serviced")
