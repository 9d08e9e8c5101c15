"""Pages and alert rules give one answer to how a machine is now."""

import pytest

from fleet.models import Device
from maintenance.alerts import triage
from maintenance.alerts.sweep import sweep
from maintenance.models import Alert, FreezeCheck, Notice, Receiver
from maintenance.work import breakdowns
from maintenance.work.actions import log_action
from maintenance.work.service import set_service
from scoring.models import DeviceState
from scoring.pipeline.status import devices_with_status
from tests.maintenance.test_blind_spots import blind_spots, last_heard
from tests.plant import actor, minutes_ago, place, reading, send


def heat(value, age=0):
    return reading({"heat": value}, "pump", minutes_ago(age))


def shown():
    return devices_with_status(actor()).values_list("status", "doubt").get()


@pytest.mark.parametrize("had_cleared", [False, True])
def test_a_frozen_sensor_clears_no_stop(signed_in, pump_type, had_cleared):
    send(pump_type, *(heat(40 + n, 130 - n) for n in range(20)), heat(104, 100))
    triage.take(triage.acknowledge(actor()), Alert.objects.get().pk)
    send(pump_type, heat(25, 20))
    if had_cleared:
        sweep()
        assert Alert.objects.get().cleared_at
    send(pump_type, *(heat(25, age) for age in range(12)))
    FreezeCheck.objects.update(time=minutes_ago(9))
    sweep()
    assert not Alert.objects.get(kind="health").cleared_at
    assert 'id="resolve-' not in signed_in().get("/").text


def test_a_frozen_alert_names_the_sensors_that_are_frozen_now(pump_type):
    send(pump_type, heat(25))
    for value in 25, 30:
        send(pump_type, heat(value))
        FreezeCheck.objects.update_or_create({"time": minutes_ago(-9)}, device=Device.objects.get())
        Device.objects.update(frozen_values={"heat": value})
        assert f"heat at {value}" in blind_spots()[0].evidence["reason"]


@pytest.mark.parametrize("between", [[20], [20, 85], [85]])
def test_a_shelved_stop_that_had_eased_comes_back_with_the_next(pump_type, between):
    Receiver.objects.create(name="leads", address="leads@example.com")
    send(pump_type, heat(99, 100))
    triage.take(triage.shelve(actor(), "Known.", minutes_ago(-600)), Alert.objects.get().pk)
    for age, value in zip((20, 10), between, strict=False):
        send(pump_type, heat(value, age))
        sweep()
    assert Alert.objects.get(kind="health").state == "shelved"
    send(pump_type, heat(99))
    assert Alert.objects.get(kind="health").state == "open"
    assert Notice.objects.latest("pk").event.kind == "returned"


def test_a_broken_machine_is_not_clear_until_it_is_mended(pump_type):
    send(pump_type, heat(20, 5))
    breakdowns.report(pump := Device.objects.get(), actor())
    send(pump_type, heat(20))
    assert shown() == ("unknown", "broken down")
    log_action(pump, "repair", actor())
    send(pump_type, heat(20))
    assert shown() == ("clear", "")
    assert pump.work_orders.get().state == "done"


@pytest.mark.parametrize(
    ("before", "meanwhile", "bands"),
    [(99, None, ["stop"]), (20, 99, ["stop"]), (85, 99, ["stop"]), (99, 20, [])],
)
def test_a_machine_returns_to_service_as_it_is(pump_type, before, meanwhile, bands):
    send(pump_type, heat(before, 5))
    set_service(pump := Device.objects.get(), "out_of_service", actor())
    if meanwhile:
        send(pump_type, heat(meanwhile))
    set_service(pump, "in_service", actor())
    assert [alert.band for alert in Alert.objects.live()] == bands


def test_a_late_reading_from_its_time_out_of_service_raises_nothing(pump_type):
    set_service(pump := pump_type.devices.create(name="pump"), "out_of_service", actor())
    test_run = heat(99)
    set_service(pump, "in_service", actor())
    send(pump_type, test_run)
    assert not Alert.objects.exists()
    assert shown() == ("unknown", "just back")


def test_an_old_reading_sent_again_neither_ends_nor_hides_a_silence(pump_type):
    send(pump_type, old := heat(20, 90))
    DeviceState.objects.update(scored_at=minutes_ago(90))
    assert blind_spots()
    last_heard(90)
    send(pump_type, old | {"heat": 21})
    assert not blind_spots()[0].cleared_at
    send(pump_type, heat(20))
    assert blind_spots()[0].cleared_at


def test_a_repair_mends_what_a_fast_clock_dated_after_it(pump_type):
    send(pump_type, heat(99, -4))
    action = log_action(Device.objects.get(), "repair", actor())
    send(pump_type)
    assert action.alert == Alert.objects.get(state="resolved")
    assert shown() == ("unknown", "serviced")
    send(pump_type, heat(99, -4))
    assert Alert.objects.live().exists()


def test_a_new_owner_has_to_acknowledge(api, signed_in, alert):
    ann, bob = signed_in("lead", "ann"), signed_in("lead", "bob")
    ann.post(f"/alerts/{alert.pk}/acknowledge/")
    assert (
        api().post(f"/api/v1/alerts/{alert.pk}/assign/", {"owner": "bob"}).json()["state"] == "open"
    )
    assert "bob has it" not in bob.get("/").text
    assert "bob has it" in bob.post(f"/alerts/{alert.pk}/acknowledge/", follow=True).text


@pytest.mark.parametrize(
    ("closed", "late", "bands"), [(85, 120, ["stop"]), (85, 86, []), (99, 120, [])]
)
@pytest.mark.parametrize("is_correction", [False, True])
def test_closing_a_review_hides_no_stop_that_arrives_late(
    pump_type, closed, late, bands, is_correction
):
    send(pump_type, seen := heat(closed, 1))
    triage.take(triage.resolve(actor()), Alert.objects.get().pk)
    send(pump_type, seen | {"heat": late} if is_correction else heat(late, 2))
    assert [alert.band for alert in Alert.objects.live()] == bands


def test_an_alert_is_not_given_to_somebody_who_cannot_see_it(api, signed_in, alert):
    signed_in("lead", "bob")
    actor("bob").site_limits.create(site=place("South")["site"])
    planner, url = api("planner"), f"/api/v1/alerts/{alert.pk}/assign/"
    for site, status in ("North", 409), ("South", 200):
        Device.objects.update(**place(site))
        assert planner.post(url, {"owner": "bob"}).status_code == status


@pytest.mark.parametrize("age", [30, 3_000])
@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        (20, "failure", ("unknown", "failed")),
        (99, "failure", ("stop", "failed")),
        (20, "renewal", ("unknown", "serviced")),
        (99, "repair", ("unknown", "serviced")),
    ],
)
def test_what_follows_the_newest_reading_counts_however_long_ago(
    pump_type, age, value, kind, expected
):
    send(pump_type, heat(value, age))
    Device.objects.get().life_events.create(kind=kind, time=minutes_ago(age - 1))
    assert shown() == expected
