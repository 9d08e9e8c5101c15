from datetime import date
from urllib.parse import quote

import pytest
from django.core.management import call_command

from fleet.models import Area, Device, Line, Site
from maintenance.models import Handover, Notice, PlannedStop, Receiver
from tests.plant import reading, send

DAY = "2099-01-01"


@pytest.fixture
def planner(api, pump_type):
    client = api("planner")
    for name, site, line in ("n1", "North", "A"), ("n2", "north ", "B"), ("s1", "South", "a"):
        body = {"name": name, "type": "pump", "site": site, "line": line}
        assert client.post("/api/v1/devices/", body).status_code == 201
    return client


def receiver(api, **place):
    return api().post("/api/v1/receivers/", {"name": "Leads", "address": "a@example.com", **place})


def heard_of(pump_type):
    send(pump_type, *(reading({"heat": 99}, name) for name in ("n1", "n2", "s1")))
    return sorted(Notice.objects.values_list("event__alert__device__name", flat=True))


def test_a_rename_carries_everything_along(api, planner, pump_type):
    receiver(api, site="North")
    planner.post("/api/v1/planned-stops/", {"day": DAY, "site": "North"})
    planner.post("/api/v1/handovers/", {"site": "North", "line": "A"})
    assert planner.patch("/api/v1/sites/North/", {"name": "Nord"}).json()["name"] == "Nord"
    assert heard_of(pump_type) == ["n1", "n2"]
    outlook = planner.get("/api/v1/outlook/?site=Nord").json()
    assert sorted(row["device"] for row in outlook["shortfalls"]) == ["n1", "n2"]
    assert planner.get("/api/v1/handovers/briefing/?site=Nord&line=A").json()["previous"]
    assert planner.get("/api/v1/sites/North/").status_code == 404


def test_a_name_in_another_case_is_the_same_place(api, planner, pump_type):
    assert receiver(api, site="NORTH").json()["site"] == "North"
    assert heard_of(pump_type) == ["n1", "n2"]
    assert len(planner.get("/api/v1/alerts/?site=north").json()["results"]) == 2


@pytest.mark.parametrize(
    ("place", "why"),
    [
        ({"site": "Nrth"}, "no site 'Nrth'. Choose one such as North, South"),
        ({"site": "South", "line": "B"}, "no line 'B'"),
        ({"line": "A"}, "North and South each have a line"),
    ],
)
def test_a_place_that_is_unknown_or_ambiguous_is_refused(planner, signed_in, place, why):
    assert why in planner.post("/api/v1/planned-stops/", {"day": DAY, **place}).json()["detail"]
    assert signed_in().post("/stops/new/", {"day": DAY, **place}).context["form"].errors
    assert not PlannedStop.objects.exists()


def test_a_line_with_a_unique_name_needs_no_site(planner, signed_in):
    signed_in().post("/stops/new/", {"day": DAY, "line": "B"})
    assert PlannedStop.objects.get(day=date(2099, 1, 1)).area == Area("North", "B")
    planner.post("/api/v1/handovers/", {"line": "B"})
    assert planner.get("/api/v1/handovers/briefing/?line=B").json()["previous"]


def test_a_merge_joins_lines_of_one_name(api, planner, pump_type):
    receiver(api, site="South", line="a")
    planner.post("/api/v1/handovers/", {"site": "South"})
    assert planner.patch("/api/v1/sites/South/", {"name": "north"}).status_code == 409
    assert planner.post("/api/v1/sites/South/merge/", {"into": "south"}).status_code == 400
    assert planner.post("/api/v1/sites/South/merge/", {"into": "North"}).status_code == 200
    assert [line.area for line in Line.objects.all()] == [("North", "A"), ("North", "B")]
    assert Handover.objects.get().site == Site.objects.get()
    assert heard_of(pump_type) == ["n1", "s1"]


def test_the_pages_rename_merge_and_remove(api, planner, signed_in):
    receiver(api, line="B")
    browser, line = signed_in("planner"), Line.objects.get(name="B")
    browser.post(f"/lines/{line.pk}/", {"name": "Packing", "site": line.site_id})
    assert Receiver.objects.get().area == ("North", "Packing")
    assert "still has machines" in browser.post(f"/lines/{line.pk}/remove/", follow=True).text
    browser.post(f"/lines/{line.pk}/merge/", {"into": Device.objects.get(name="s1").line_id})
    assert Receiver.objects.get().area == Device.objects.get(name="n2").area == ("South", "a")
    browser.post("/sites/new/", {"name": "East"})
    browser.post(f"/sites/{Site.objects.get(name='East').pk}/remove/")
    assert [site.name for site in Site.objects.all()] == ["North", "South"]


def test_a_line_moves_with_its_last_machine(api, planner):
    receiver(api, line="B")
    planner.patch("/api/v1/devices/n2/", {"site": "West"})
    assert Receiver.objects.get().area == ("West", "B")


def test_a_receiver_that_is_left_without_machines_says_so(api, planner, signed_in):
    receiver(api, site="South")
    assert "No machine is" not in signed_in().get("/").text
    planner.patch("/api/v1/devices/s1/", {"site": "Süd"})
    assert all("No machine is" in signed_in().get(page).text for page in ("/", "/notifications/"))


def test_a_machine_that_joins_another_line_of_its_name_takes_nothing_along(api, planner, pump_type):
    receiver(api, site="North", line="A")
    planner.post("/api/v1/planned-stops/", {"day": DAY, "site": "North", "line": "A"})
    for site in "South", "North":
        planner.patch("/api/v1/devices/n1/", {"site": site})
        assert Receiver.objects.get().area == PlannedStop.objects.get().area == ("North", "A")
    assert heard_of(pump_type) == ["n1"]


def test_a_line_gains_the_site_that_all_its_machines_are_given(api, planner):
    for name in "p1", "p2":
        planner.post("/api/v1/devices/", {"name": name, "type": "pump", "line": "Packing"})
    receiver(api, line="Packing")
    for site in "North", "":
        for name in "p1", "p2":
            assert planner.patch(f"/api/v1/devices/{name}/", {"site": site}).json()["site"] == site
        assert Receiver.objects.get().area == Line.objects.get(key="packing").area
        assert Receiver.objects.get().area == (site, "Packing")


def test_a_machine_that_names_only_its_line_joins_that_line(planner, pump_type, tmp_path):
    pump_type.devices.create(name="known")
    (file := tmp_path / "machines.csv").write_text("device,line\nknown,b\nlisted,B\n")
    call_command("import_devices", file, "--type", "pump")
    planner.post("/api/v1/devices/", {"name": "posted", "type": "pump", "line": "B"})
    line = Line.objects.get(key="b")
    assert {d.name for d in line.site.device_set.filter(line=line)} == {
        "known",
        "listed",
        "n2",
        "posted",
    }


def test_a_line_moves_to_another_site_with_all_that_is_on_it(api, planner, signed_in):
    receiver(api, line="B")
    line, north = Line.objects.get(name="B"), Site.objects.get(name="North")
    assert planner.patch(f"/api/v1/lines/{line.pk}/", {"site": "South"}).status_code == 200
    assert Receiver.objects.get().area == Device.objects.get(name="n2").area == ("South", "B")
    page = signed_in("planner").post(f"/lines/{line.pk}/", {"name": "A", "site": north.pk})
    assert "North, A exists already" in page.text
    signed_in("planner").post(f"/lines/{line.pk}/", {"name": "C", "site": north.pk})
    assert Receiver.objects.get().area == Device.objects.get(name="n2").area == ("North", "C")


def test_a_merge_into_nothing_names_the_mistake(planner):
    answer = planner.post("/api/v1/sites/South/merge/", {"into": "Nrth"})
    assert (answer.status_code, [*answer.json()["fields"]]) == (400, ["into"])
    line = Line.objects.get(name="B")
    assert planner.post(f"/api/v1/lines/{line.pk}/merge/", {"into": 10**6}).status_code == 400


@pytest.mark.parametrize("name", ["Hall 1/2", "50% & more?", "Su\u0308d", "merge", "<b>#1"])
def test_a_site_is_reached_by_any_name_that_it_was_given(planner, signed_in, name):
    planner.patch("/api/v1/sites/South/", {"name": name})
    assert len(planner.get("/api/v1/devices/", {"site": name}).json()["results"]) == 1
    assert "<b>#1" not in signed_in().get("/sites/").text
    assert planner.post(f"/api/v1/sites/{quote(name)}/merge/", {"into": "North"}).status_code == 200


def test_the_page_lists_lines_under_their_site_and_by_number(planner, signed_in):
    for name in "10", "9":
        planner.post("/api/v1/lines/", {"name": name, "site": "South"})
    listed = [str(place.area) for _, place in signed_in().get("/sites/").context["rows"]]
    assert listed[3:] == ["South", "South, 9", "South, 10", "South, a"]
