"""Real threads on real connections. PostgreSQL lets them overlap; SQLite makes them queue."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest
from django.db import connection

from fleet.models import Device, PendingScore, Reading
from fleet.validation.errors import ConflictError
from maintenance.alerts import triage
from maintenance.alerts.blind_spots import track_blind_spots
from maintenance.alerts.escalation import escalate
from maintenance.models import Action, Alert, Delivery, Receiver
from maintenance.notifications import outbox
from maintenance.work import work_orders
from maintenance.work.actions import log_action
from scoring.models import Assessment
from tests.maintenance.test_forms import hidden
from tests.plant import actor, minutes_ago, reading, send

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
    results = at_once(
        *(partial(triage.take, triage.acknowledge(actor(f"lead {n}")), alert_id) for n in range(4))
    )
    winner = Alert.objects.get().acknowledged_by
    assert sum(f"{winner} acknowledged" in str(result) for result in results) == 3


def test_gateways_and_workers_at_once_store_score_and_alert_once(pump_type, caplog):
    readings = [reading({"heat": 99}, device=f"pump-{n % 20}") for n in range(200)]
    tallies = at_once(*(partial(send, pump_type, *readings[::way]) for way in (1, -1, 1, -1)))
    assert sorted(tally.stored for tally in tallies) == [0, 0, 0, 200]
    assert Reading.objects.count() == Assessment.objects.count() == 200
    assert Alert.objects.count() == 20
    assert not PendingScore.objects.exists()
    assert "Scoring failed" not in caplog.text


def test_a_repair_and_the_reading_before_it_never_miss_each_other(pump_type):
    for number in range(10):
        device = Device.objects.create(name=f"pump-{number}", machine_type=pump_type)
        bad = reading({"heat": 99}, device=device.name, time=minutes_ago(1))
        at_once(
            partial(send, pump_type, bad), partial(log_action, device, "repair", actor("planner"))
        )
    assert not Alert.objects.live().exists()


def test_of_rest_clients_acknowledging_at_once_one_gets_200(api, pump_type):
    send(pump_type, reading({"heat": 99}))
    url = f"/api/v1/alerts/{Alert.objects.get().pk}/acknowledge/"
    answers = at_once(*(partial(api("lead", f"lead {n}").post, url) for n in range(4)))
    assert sorted(answer.status_code for answer in answers) == [200, 409, 409, 409]


def test_a_stop_is_never_lost_to_a_shelf_or_a_comment_at_the_same_moment(pump_type):
    for name in "abcdef":
        send(pump_type, reading({"heat": 85}, name))
        alert = Alert.objects.get(device__name=name)
        at_once(
            partial(send, pump_type, reading({"heat": 99}, name)),
            partial(
                triage.take, triage.shelve(actor("lead"), "Known.", minutes_ago(-60)), alert.pk
            ),
            partial(triage.take, triage.assign(actor("lead")), alert.pk),
        )
        alert.refresh_from_db()
        last = alert.events.filter(kind__in=["worsened", "shelved"]).last().kind
        assert (alert.band, alert.state) == ("stop", "open" if last == "worsened" else "shelved")
        assert alert.events.count() == 4


def test_work_that_two_planners_close_is_logged_once(pump_type):
    order = work_orders.plan(pump_type.devices.create(name="pump"), actor("planner"), kind="repair")
    at_once(*(partial(work_orders.close, order, actor(f"planner {n}")) for n in range(3)))
    assert Action.objects.count() == 1


def test_sweeps_and_senders_at_once_raise_escalate_and_send_once(pump_type, endpoint):
    Receiver.objects.create(name="hook", kind="webhook", address=endpoint.url, stops="never")
    send(pump_type, *(reading({"heat": 99}, f"pump-{n}") for n in range(10)))
    Device.objects.update(gateway_seen_at=minutes_ago(90))
    Alert.objects.update(announced_at=minutes_ago(90))
    at_once(*[track_blind_spots, escalate] * 3)
    at_once(*[outbox.send_waiting] * 4)
    assert Alert.objects.count() == Delivery.objects.get().notices.count() == 20
    assert len(endpoint.calls) == 1


def test_a_double_click_logs_work_once(signed_in, pump_type):
    url = f"/devices/{pump_type.devices.create(name='pump').pk}/interventions/new/"
    browsers = [signed_in("planner") for _ in range(3)]
    form = hidden(browsers[0].get(url)) | {"kind": "tool_change"}
    answers = at_once(*(partial(browser.post, url, form) for browser in browsers))
    assert {answer.status_code for answer in answers} == {302}
    assert Action.objects.count() == 1


def test_of_people_correcting_at_once_one_saves(signed_in, pump_type):
    action = log_action(pump_type.devices.create(name="pump"), "repair", actor())
    url, calls = f"/interventions/{action.pk}/", []
    for name in "abc":
        browser = signed_in("planner", name)
        form = hidden(browser.get(url)) | {"kind": "repair", "time": action.time, "note": name}
        calls.append(partial(browser.post, url, form))
    assert sorted(answer.status_code for answer in at_once(*calls)) == [200, 200, 302]
