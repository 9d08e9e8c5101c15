"""Real threads on real connections. PostgreSQL lets them overlap; SQLite makes them queue."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest
from django.db import connection

from fleet.errors import ConflictError
from fleet.models import Backlog, Device, Reading
from maintenance import triage
from maintenance.actions import log_action
from maintenance.models import Alert
from scoring.models import Assessment
from tests.plant import minutes_ago, reading, send

pytestmark = pytest.mark.django_db(transaction=True)


def at_once(*calls):
    barrier = Barrier(len(calls))

    def run(call):
        barrier.wait()
        try:
            return call()
        except ConflictError as conflict:
            return conflict
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def test_of_people_acknowledging_at_once_one_wins(pump_type):
    send(pump_type, reading({"heat": 99}))
    alert_id = Alert.objects.get().pk
    results = at_once(*(partial(triage.acknowledge, alert_id, f"lead {n}") for n in range(4)))
    winner = Alert.objects.get().acknowledged_by
    assert sum(f"{winner} acknowledged" in str(result) for result in results) == 3


def test_gateways_and_workers_at_once_store_score_and_alert_once(pump_type, caplog):
    readings = [reading({"heat": 99}, device=f"pump-{n % 20}") for n in range(200)]
    tallies = at_once(*(partial(send, pump_type, *readings[::way]) for way in (1, -1, 1, -1)))
    assert sorted(tally.stored for tally in tallies) == [0, 0, 0, 200]
    assert Reading.objects.count() == Assessment.objects.count() == 200
    assert Alert.objects.count() == 20
    assert not Backlog.objects.exists()
    assert "Scoring failed" not in caplog.text


def test_a_repair_and_the_reading_before_it_never_miss_each_other(pump_type):
    for number in range(10):
        device = Device.objects.create(name=f"pump-{number}", machine_type=pump_type)
        bad = reading({"heat": 99}, device=device.name, time=minutes_ago(1))
        at_once(partial(send, pump_type, bad), partial(log_action, device, "repair", "planner"))
    assert not Alert.objects.live().exists()
