import csv

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from maintenance.alerts import triage
from maintenance.models import Alert, PlannedStop, Receiver
from maintenance.notifications import outbox
from maintenance.planning import handover
from maintenance.work import breakdowns, work_orders
from maintenance.work.actions import log_action
from tests.plant import actor, minutes_ago, place, reading, send

PAGES = [
    "/",
    "/fleet/",
    "/handover/",
    "/handover/past/",
    "/work/",
    "/work/week/",
    "/interventions/",
    "/breakdowns/",
    "/next-stop/",
    "/reliability/",
    "/notifications/",
]
CALLS = [
    "alerts/queue",
    "handovers/briefing",
    "work-orders",
    "handovers",
    "planned-stops",
    "actions",
    "alerts",
    "devices",
    "lines",
    "breakdowns",
    "outlook",
    "reliability",
    "receivers",
    "deliveries",
]


def add_pump(pump_type, name):
    there = place(name, name)
    pump_type.devices.create(name=name, **there)
    Receiver.objects.create(name=name, address="a@example.com", **there)
    PlannedStop.objects.create(day=minutes_ago(-3_000).date(), **there)
    send(pump_type, reading({"heat": 99}, name))
    alert = Alert.objects.get(device__name=name)
    work_orders.plan(
        alert.device,
        actor(name),
        alert,
        kind="repair",
        due=timezone.localdate(),
        note=name,
        assignee=name,
    )
    log_action(alert.device, "inspection", actor(name), note=name, failure_mode=name)
    breakdowns.report(alert.device, actor(name), mode=name)
    triage.take(triage.acknowledge(actor(name)), alert.pk)
    handover.sign(alert.device.area, actor(name))
    outbox.bundle()
    return alert


def test_every_list_takes_as_many_queries_for_many_rows_as_for_one(signed_in, pump_type):
    client = signed_in()

    def count(path):
        with CaptureQueriesContext(connection) as captured:
            assert client.get(path).status_code == 200
        return len(captured)

    paths = [
        *PAGES,
        *(f"{page}?format=csv" for page in PAGES),
        *(f"/api/v1/{call}/" for call in CALLS),
    ]
    add_pump(pump_type, "first")
    for_one = {path: count(path) for path in paths}
    for name in "abc":
        add_pump(pump_type, name)
    assert {path: count(path) for path in paths} == for_one


@pytest.mark.parametrize("path", PAGES)
def test_users_text_stays_text_in_every_list_and_its_export(signed_in, pump_type, path):
    add_pump(pump_type, "=<i>pump")
    page = signed_in().get(path).text
    assert "&lt;i&gt;pump" in page
    assert "<i>" not in page
    assert "format=csv" in page
    header, first, *_ = csv.reader(signed_in().get(f"{path}?format=csv").text.splitlines())
    assert len(header) == len(first)
    assert "'=<i>pump" in first


def test_a_step_returns_only_to_this_site(signed_in, alert):
    form = {"ids": alert.pk, "next": "//elsewhere.example/"}
    assert signed_in().post("/alerts/selected/acknowledge/", form).url == "/"


@pytest.mark.parametrize("ids", [[], ["x"], [10**30], ["\0"]])
def test_a_senseless_selection_changes_nothing(signed_in, alert, ids):
    answer = signed_in().post("/alerts/selected/resolve/", {"ids": ids}, follow=True)
    assert "Tick the alerts" in answer.text
