import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from fleet.models import Device, LifeEvent
from maintenance.alerts.sweep import sweep
from maintenance.models import Action, Alert, Handover, Receiver
from tests.plant import minutes_ago, place, reading, send

pytestmark = pytest.mark.parametrize("width", [390, 1280])


@pytest.fixture(autouse=True)
def pumps(transactional_db, pump_type):
    for name, line, heat in (
        ("hot", "1", 99),
        ("warm", "2", 85),
        ("calm", "2", 20),
        ("mute", "2", 20),
    ):
        pump_type.devices.create(name=name, **place(line=line))
        send(pump_type, reading({"heat": heat}, name, minutes_ago(20)))
    Device.objects.filter(name="mute").update(gateway_seen_at=minutes_ago(90))
    sweep()


def check(page):
    """The page fits the screen, and axe-core finds nothing serious."""
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    found = Axe().run(page).response["violations"]
    serious = [
        (v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in {"serious", "critical"}
    ]
    assert not serious, page.url


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def go_to(page, name):
    if not page.get_by_label("Main").get_by_role("link", name=name).count():
        page.locator(".menu summary").click()
    page.get_by_label("Main").get_by_role("link", name=name).click()
    check(page)


def test_a_shift_lead_s_day(visit, pump_type, width):
    page = visit("/", "lead", width)
    go_to(page, "Handover")
    expect(page.get_by_role("heading", name="New 3")).to_be_visible()
    page.get_by_label("Note for the record").fill("Short of oil.")
    press(page, "Sign for the whole plant")
    expect(page.get_by_text("Last signed by lead")).to_contain_text("Short of oil.")
    assert Handover.objects.get().signed_by.name == "lead"

    go_to(page, "Queue")
    page.get_by_label("Line").select_option("2")
    expect(page.locator("tbody .name a")).to_have_text(["warm", "mute"])
    page.get_by_label("Tick Review alert on warm").check()
    send(pump_type, reading({"heat": 86}, "warm"))
    expect(page.get_by_text("Heat 86 °C")).to_be_visible()  # The tick outlasts this refresh.
    press(page, "Shelve")
    page.get_by_label("Reason").fill("A fan is on its way.")
    page.get_by_label("Until").fill(f"{minutes_ago(-120):%Y-%m-%dT%H:%M}")
    check(page)
    press(page, "Shelve")
    expect(page.locator("tbody .name a")).to_have_text(["mute"])

    page.goto("/")
    page.get_by_role("link", name="Heat 99 °C").click()
    press(page, "Acknowledge")
    page.get_by_label("Comment").fill("Stopped it.")
    press(page, "Add the comment")
    expect(page.locator(".events li").last).to_contain_text("Commented by lead. Stopped it.")
    check(page)

    page.goto("/")
    press(page, "Report a breakdown", "link")
    page.get_by_label("Machine").fill("calm")
    page.get_by_label("What failed").fill("coupling")
    check(page)
    press(page, "Report it")
    expect(page.get_by_text("Its repair is in the backlog.")).to_be_visible()
    assert LifeEvent.objects.get(kind="failure").mode == "coupling"


def test_a_planner_s_day(visit, width):
    page = visit("/next-stop/", "planner", width)
    press(page, "Add a planned stop", "link")
    page.get_by_label("Day").fill(str(minutes_ago(-5_000).date()))
    press(page, "Add it")
    expect(page.locator("tbody .name a")).to_have_text(["hot"])
    check(page)
    press(page, "Plan work", "link")
    page.get_by_label("What to do").select_option("Repair")
    page.get_by_label("Assignee").fill("Mechanics")
    press(page, "Plan it")
    check(page)
    press(page, "Week", "link")
    expect(page.locator("[aria-current=date]")).to_contain_text("Repair on hot")
    check(page)

    press(page, "Backlog", "link")
    press(page, "Finish", "link")
    page.get_by_label("Fault confirmed").check()
    page.get_by_label("Downtime, hours").fill("1.5")
    page.get_by_label("Cost").fill("795")
    check(page)
    press(page, "Log it")
    expect(page.get_by_text("The alert is resolved.")).to_be_visible()
    assert Action.objects.get().alert == Alert.objects.get(state="resolved")

    page.goto(Device.objects.get(name="hot").get_absolute_url())
    expect(page.get_by_text("No reading shows yet whether it worked.")).to_be_visible()
    check(page)
    go_to(page, "Reliability")
    expect(page.get_by_text("10,795 avoided, less 795 of work")).to_be_visible()


def test_an_administrator_sets_up_a_receiver(visit, width, settings, mailoutbox):
    settings.EMAIL_HOST = "mail.example.com"  # Tests keep mail in memory.
    page = visit("/notifications/", "admin", width)
    page.emulate_media(color_scheme="dark")
    press(page, "Add a receiver", "link")
    page.get_by_label("Name").fill("Leads")
    page.get_by_label("Address").fill("leads@example.com")
    press(page, "Save")
    press(page, "Send a test")
    expect(page.get_by_text("Leads took the test.")).to_be_visible()
    check(page)
    assert [mail.to for mail in mailoutbox] == [[Receiver.objects.get().address]]
