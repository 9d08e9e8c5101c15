import pytest

from fleet.models import LifeEvent
from maintenance.models import Action, Alert
from tests.plant import minutes_ago, reading, send

ACTIONS = "/api/v1/actions/"


def log(api, kind, age=5, **changes):
    body = {"device": "pump", "kind": kind, "time": minutes_ago(age), "note": "Done."}
    return api("planner").post(ACTIONS, body | changes)


def test_alerts_are_listed_by_device(api, alert, pump_type):
    send(pump_type, reading({"heat": 85}, device="other"))
    answer = api("viewer").get("/api/v1/alerts/?device=pump").json()
    (found,) = answer["results"]
    assert answer["next"] is None
    expected = {"id": alert.pk, "device": "pump", "kind": "health", "band": "stop", "state": "open"}
    assert found.items() >= expected.items()


def test_the_second_to_acknowledge_is_told_who_was_first(api, alert):
    url = f"/api/v1/alerts/{alert.pk}/acknowledge/"
    assert api("lead", "early shift").post(url).json()["state"] == "acknowledged"
    second = api("lead", "late shift").post(url)
    assert second.status_code == 409
    assert "early shift" in second.json()["detail"]


def test_a_resolved_alert_cannot_be_acknowledged(api, alert):
    assert api("lead").post(f"/api/v1/alerts/{alert.pk}/resolve/").json()["state"] == "resolved"
    assert api("lead").post(f"/api/v1/alerts/{alert.pk}/acknowledge/").status_code == 409


@pytest.mark.parametrize(
    ("kind", "state", "events"),
    [
        ("inspection", "open", []),
        ("repair", "resolved", ["repair"]),
        ("tool_change", "resolved", ["renewal"]),
        ("replacement", "resolved", ["renewal"]),
    ],
)
def test_what_each_kind_of_action_does(api, alert, kind, state, events):
    assert log(api, kind).status_code == 201
    assert Alert.objects.get().state == state
    assert [event.kind for event in LifeEvent.objects.all()] == events


def test_work_done_before_the_evidence_resolves_nothing(api, alert):
    assert log(api, "repair", age=20).json()["resolved_alerts"] == []
    assert Alert.objects.get().state == "open"


def test_only_a_reading_from_after_the_work_raises_a_new_alert(api, alert, pump_type):
    log(api, "repair")
    for age, alerts in (7, 1), (3, 2):
        send(pump_type, reading({"heat": 99}, device="pump", time=minutes_ago(age)))
        assert Alert.objects.count() == alerts


@pytest.mark.parametrize(
    "change",
    [
        {"device": "nobody"},
        {"device": "a\0"},
        {"device": ["pump"]},
        {"kind": "paint"},
        {"time": "2999-01-01T00:00Z"},
        {"time": "0001-01-01T00:00Z"},
        {"note": "x" * 5_001},
    ],
)
def test_a_bad_action_names_its_field(api, alert, change):
    response = log(api, **{"kind": "repair"} | change)
    assert (response.status_code, [*response.json()["fields"]]) == (400, [*change])
    assert not Action.objects.exists()
