from itertools import permutations
from pathlib import Path

import pytest

from maintenance.alerts import triage
from maintenance.alerts.lifecycle import TRANSITIONS
from maintenance.alerts.sweep import note_recoveries
from maintenance.models import Alert, AlertEvent, Notice, Receiver
from scoring.models import DeviceState
from tests.plant import actor, minutes_ago, place, reading, send


def test_the_docs_have_the_table_of_transitions():
    text = (Path(__file__).parents[2] / "docs" / "triage.md").read_text()
    for kind, (sources, target) in TRANSITIONS.items():
        assert f"| {kind} | {', '.join(sources)} | {target or 'the same'} |" in text


def test_any_order_of_arrival_gives_the_same_state(pump_type):
    history = [(minutes_ago(9), 85), (minutes_ago(6), 99), (minutes_ago(3), 20)]
    for number, order in enumerate(permutations(history)):
        for time, heat in order:
            send(pump_type, reading({"heat": heat}, f"pump-{number}", time))
    alerts = Alert.objects.values_list("band", "state", "first_seen", "last_seen", "evidence_time")
    first, worst = history[0][0], history[1][0]
    assert list(alerts) == [("stop", "open", first, worst, worst)] * 6
    assert {state.band for state in DeviceState.objects.all()} == {"clear"}


def test_a_hovering_value_neither_clears_nor_notifies_again(pump_type):
    Receiver.objects.create(name="leads", address="leads@example.com")
    for age, heat in zip(range(200, 0, -25), [96, 70] * 4, strict=True):
        send(pump_type, reading({"heat": heat}, time=minutes_ago(age)))
        note_recoveries()
    assert [event.kind for event in AlertEvent.objects.all()] == ["raised"]
    assert Notice.objects.count() == 1


def test_a_stop_that_cleared_stays_visible_and_notifies_when_it_returns(pump_type):
    Receiver.objects.create(name="leads", address="leads@example.com")
    for age, heat in (100, 99), (30, 20):
        send(pump_type, reading({"heat": heat}, time=minutes_ago(age)))
    note_recoveries()
    alert = Alert.objects.get(state="open", cleared_at__isnull=False)
    triage.take(triage.acknowledge(actor("lead")), alert.pk)
    send(pump_type, reading({"heat": 99}))
    assert Alert.objects.get(state="acknowledged").cleared_at is None
    assert [notice.event.kind for notice in Notice.objects.order_by("pk")] == ["raised", "returned"]


def test_a_worse_band_breaks_a_shelf_and_says_why(pump_type):
    send(pump_type, reading({"heat": 85}))
    triage.take(triage.shelve(actor("lead"), "Known.", minutes_ago(-60)), Alert.objects.get().pk)
    send(pump_type, reading({"heat": 99}))
    note = Alert.objects.get(state="open").events.last().note
    assert note.startswith("From review to stop: Heat 99 °C is above")


@pytest.mark.parametrize(
    ("step", "body"),
    [
        ("shelve", {"reason": "No end."}),
        ("shelve", {"until": minutes_ago(-600)}),
        ("shelve", {"reason": "Past.", "until": minutes_ago(1)}),
        ("shelve", {"reason": "For ever.", "until": "9999-12-31T00:00Z"}),
        ("assign", {"owner": "stranger"}),
        ("comment", {"note": " "}),
        ("comment", {"note": "\0"}),
    ],
)
def test_a_step_without_its_details_changes_nothing(api, alert, step, body):
    assert api("lead").post(f"/api/v1/alerts/{alert.pk}/{step}/", body).status_code == 400
    assert alert.events.count() == 1


def test_a_bulk_step_goes_on_past_alerts_that_refuse(api, alert, pump_type):
    send(pump_type, reading({"heat": 85}, "other"))
    other = Alert.objects.latest("pk")
    triage.take(triage.acknowledge(actor("early")), alert.pk)
    body = {"step": "acknowledge", "ids": [alert.pk, other.pk]}
    assert api("lead").post("/api/v1/alerts/bulk/", body).json() == {
        "done": [other.pk],
        "refused": {str(alert.pk): "early acknowledged this alert first."},
    }


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("", "cba"),
        ("line=2", "ca"),
        ("site=North&line=2", "a"),
        ("owner=lead", "b"),
        ("owner=(nobody)", "ca"),
    ],
)
def test_the_queue_goes_by_band_then_loss_and_is_filtered(api, signed_in, pump_type, query, names):
    for name, site, line, heat in ("a", "North", 2, 85), ("b", "North", 1, 99), ("c", "", 2, 99):
        pump_type.devices.create(name=name, **place(site, str(line)))
        send(pump_type, reading({"heat": heat}, name))
    for name, loss in ("a", 9_000), ("c", 5_000):
        Alert.objects.filter(device__name=name).update(expected_loss=loss)
    page = signed_in("lead")
    url = f"/api/v1/alerts/{Alert.objects.get(device__name='b').pk}/assign/"
    api("lead").post(url, {"owner": "lead"})
    results = api("viewer").get(f"/api/v1/alerts/queue/?{query}").json()["results"]
    assert "".join(alert["device"] for alert in results) == names
    assert "".join(str(alert.device) for alert in page.get(f"/?{query}").context["page"]) == names
