import re

import pytest
from playwright.sync_api import expect

from fleet.models import Device
from maintenance.models import Alert
from tests.plant import OVERSTRAINED, minutes_ago, reading, send


def test_a_new_stop_rises_to_the_top_and_is_acknowledged_by_keyboard(visit, pump_type):
    send(pump_type, reading({"heat": 85}, device="warm"))
    page = visit("/")
    send(pump_type, reading({"heat": 99}, device="hot"))
    expect(page.locator("tbody .name a")).to_have_text(["hot", "warm"])
    page.get_by_role("button", name="Acknowledge").first.press("Enter")
    expect(page.get_by_text("lead has it")).to_be_focused()
    assert Alert.objects.get(state="acknowledged").device.name == "hot"


def test_rows_hold_still_under_a_moving_pointer(visit, pump_type):
    send(pump_type, reading({"heat": 85}, device="warm"))
    page = visit("/")
    row = page.locator("tbody tr").bounding_box()
    for step in range(25):
        page.mouse.move(row["x"] + 10 + step, row["y"] + 10)
        if step == 0:
            send(pump_type, reading({"heat": 99}, device="hot"))
        page.wait_for_timeout(80)
    assert page.locator("tbody tr").count() == 1
    expect(page.locator("tbody tr")).to_have_count(2)


def test_the_queue_says_when_it_is_cut_off(visit):
    page = visit("/")
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_search_lives_in_the_url_and_outlasts_a_refresh(visit, pump_type):
    send(pump_type, *(reading({"heat": 20}, device=name) for name in ("east-1", "west-1")))
    page = visit("/fleet/")
    page.get_by_label("Search").fill("west")
    expect(page).to_have_url(re.compile("q=west"))
    send(pump_type, reading({"heat": 20}, device="west-2"))
    expect(page.locator("tbody .name")).to_have_text(["west-1", "west-2"], timeout=15_000)
    expect(page.get_by_label("Search")).to_have_value("west")


@pytest.mark.parametrize("width", [390, 1280])
def test_pages_fit_the_screen_and_charts_are_drawn(visit, trained_mill_type, width):
    name = "A-mill-with-a-very-long-name-" * 3
    send(trained_mill_type, reading(device=name, time=minutes_ago(9)), reading(OVERSTRAINED, name))
    device = Device.objects.get().get_absolute_url()
    page = visit("/", "admin", width)
    for path in "/", "/fleet/", "/interventions/", f"{device}interventions/new/", device:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
    expect(page.locator("canvas")).to_have_count(6)


def test_the_api_docs_work_offline(visit):
    page = visit("/api/docs/", "viewer")
    expect(page.get_by_text("/acknowledge")).to_be_visible()
