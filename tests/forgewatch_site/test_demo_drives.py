from random import Random

from django.utils import timezone

from fleet.assets.machine_types import load_type
from fleet.models import Device, LifeEvent
from forgewatch_site.demo import drive_simulator, drives
from tests.fleets import DRIVE_SOURCE


def test_the_feed_sends_a_drives_next_day_and_replaces_it_after_it_fails(db, monkeypatch):
    monkeypatch.setattr(drives, "BAYS", ["Rack A bay 07"])
    monkeypatch.setattr(drives.runner, "run_here", lambda *_: None)
    load_type(DRIVE_SOURCE)
    drives.build(print)
    device, start = Device.objects.get(), timezone.now()
    built = device.readings.count()
    for days in 0, 1, 1, 2, 3:
        monkeypatch.setattr(
            timezone, "now", lambda days=days: start + days * drive_simulator.CADENCE
        )
        drives.send_readings(Random())
    assert device.readings.count() == built + 3
    events = LifeEvent.objects.filter(time__gt=start).order_by("time")
    assert [event.kind for event in events] == ["failure", "renewal"]
    assert device.readings.latest("time").values["attribute6"] <= 1_500
