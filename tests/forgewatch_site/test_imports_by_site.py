"""Imports of people who are limited to a site, and of machines whose site has its own zone."""

import pytest
from django.core.management import call_command

from fleet.access import sites
from fleet.assets import devices
from fleet.models import Area, Device, FailureRecord, Import, Job, Reading, Site, User
from maintenance.models import Action
from tests.forgewatch_site.test_imports import begin, undo, upload
from tests.plant import place, reading, send

ROWS = "device,time,heat\n" + "".join(
    f"{n},2024-03-01 09:00,20\n" for n in ("north", "south", "new")
)


@pytest.fixture(autouse=True)
def plant(pump_type):
    for site in "North", "South":
        pump_type.devices.create(name=site.lower(), **place(site, "1"))
    Site.objects.filter(name="North").update(time_zone="Asia/Tokyo")


@pytest.fixture
def planner(signed_in):
    client = signed_in("planner")
    sites.limit(User.objects.get(username="planner"), sites.named(["North"]))
    return client


def places():
    return {device.name: tuple(device.area) for device in Device.objects.all()}


def hours(model=Reading):
    return {row.device.name: row.time.hour for row in model.objects.all()}


@pytest.mark.parametrize(("kind", "model"), [("readings", Reading), ("actions", Action)])
def test_a_limited_planner_imports_and_undoes_at_their_site_alone(planner, kind, model):
    before = places()
    upload(planner, ROWS, kind)
    assert "Asia/Tokyo" in planner.get(f"{Import.objects.get().get_absolute_url()}?type=pump").text
    assert begin(planner, "?type=pump", train="on").context["counts"].rejected == 1
    assert (hours(model), places()["new"]) == ({"north": 0, "new": 0}, ("North", ""))
    assert Job.objects.count() == 1
    undo(planner)
    assert (hours(model), places()) == ({}, before)


def test_a_limited_planners_list_moves_nothing_across_sites(planner):
    before = places()
    rows = "north,South,\nsouth,North,\nfar,West,\nnew,,2\nnorth,,2"
    upload(planner, f"device,site,line\n{rows}", "devices")
    assert begin(planner, "?type=pump").context["counts"].rejected == 3
    assert places() == before | {"north": ("North", "2"), "new": ("North", "2")}
    undo(planner)
    assert (places(), Site.objects.count()) == (before, 2)


def test_another_sites_imports_and_values_are_unseen(planner, signed_in, pump_type):
    send(pump_type, *(reading({"heat": 77}, "south", f"2024-01-0{n}") for n in "12"))
    upload(signed_in("admin"), ROWS)
    theirs = Import.objects.get().get_absolute_url()
    assert "Press 4" not in planner.get("/data/").text
    assert {planner.post(theirs + p).status_code for p in ("", "undo/", "rejected/")} == {404}
    upload(planner, ROWS)
    page = planner.get(f"{Import.objects.latest('pk').get_absolute_url()}?type=pump")
    assert not page.context["preview"].warnings


def test_an_undo_leaves_a_machine_that_has_gone_to_another_site(planner):
    upload(planner, ROWS)
    begin(planner, "?type=pump")
    devices.move(Device.objects.get(name="north"), Area("South"))
    assert "no longer at your sites" in undo(planner)
    assert Reading.objects.count() == 2


@pytest.mark.parametrize(
    ("content", "options", "north"),
    [
        (ROWS, [], 0),
        (ROWS, ["--time-zone", "UTC"], 9),
        (ROWS.replace("time", "time (UTC)"), [], 9),
        (ROWS.replace("2024-03-01 09:00", "3600"), ["--start", "2024-03-01 08:00"], 0),
        ("device,heat\nnorth,1\nsouth,1\nnew,1", ["--start", "2024-03-01 09:00"], 0),
    ],
)
def test_a_time_without_a_zone_is_in_its_machines_sites(tmp_path, content, options, north):
    (path := tmp_path / "a.csv").write_text(content)
    call_command("import_readings", path, "--type", "pump", *options)
    assert hours() == {"north": north, "south": 9, "new": 9}


def test_a_gateways_time_without_a_zone_is_too(api):
    api("ingest").post("/api/v1/types/pump/readings/", ROWS, content_type="text/csv")
    assert hours() == {"north": 0, "south": 9, "new": 9}


def test_a_date_at_such_a_site_stays_that_day(tmp_path):
    (path := tmp_path / "a.csv").write_text("device,date,kind\nnorth,2024-03-01,failure")
    call_command("import_actions", path)
    record = FailureRecord.objects.get()
    assert (record.is_date_only, record.time.day) == (True, 1)
