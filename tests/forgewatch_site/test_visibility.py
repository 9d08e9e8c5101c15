"""Walks every URL, so that a new view fails here until it shows only what its reader may see."""

import re

import pytest
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from fleet.access import sites
from fleet.models import Device, Import, Job, Line, MachineType, Site, User
from fleet.models.visibility import VisibleQuerySet, rule_for
from maintenance.models import (
    Action,
    Alert,
    Breakdown,
    Delivery,
    Handover,
    PlannedStop,
    Receiver,
    WorkOrder,
)
from tests.forgewatch_site.test_every_url import OUTWARD, routes
from tests.maintenance.test_lists import add_pump

SECRET = "zzyzx"
BY_ID = {
    "alerts": Alert,
    "actions|interventions": Action,
    "breakdowns": Breakdown,
    "deliveries": Delivery,
    "devices?": Device,
    "handovers": Handover,
    "imports": Import,
    "jobs": Job,
    "lines": Line,
    "planned-stops": PlannedStop,
    "receivers": Receiver,
    "sites?": Site,
    "work|work-orders": WorkOrder,
}
EXPORTS = ["readings&type=pump", "assessments", "alerts", "actions", "devices"]


def paths(name=SECRET):
    for path, _ in routes():
        path = re.sub("(?<=/api/v1/devices/)0|(?<=/api/v1/sites/)0", name, path)
        path = path.replace("types/0", "types/pump")
        for words, model in BY_ID.items():
            path = re.sub(f"/({words})/0", rf"/\1/{model.objects.order_by('pk').last().pk}", path)
        yield path
        if not path.startswith(("/api/", "/admin/")):
            yield f"{path}?format=csv"
    yield f"/api/v1/timeline/?device={name}"
    yield from (f"/api/v1/export/?what={what}" for what in EXPORTS)


def add_site(pump_type, name):
    add_pump(pump_type, name)
    Job.objects.create(kind=name, machine_type=pump_type)
    Import.objects.create(kind="readings", file_name=name, size=1)


@pytest.fixture
def showing(signed_in, pump_type):
    add_site(pump_type, SECRET)
    browser, walked = signed_in(), [path for path in paths() if "schema" not in path]

    def shows(path):
        answer = browser.get(path)
        text = answer.getvalue().decode()
        return answer.status_code == 200 and SECRET in text

    return lambda: {path for path in walked if shows(path)}


def test_every_query_for_a_person_goes_through_visible_to(showing, monkeypatch):
    assert len(showing()) > 60
    monkeypatch.setattr(VisibleQuerySet, "visible_to", lambda rows, actor: rows.none())
    assert showing() == set()


@pytest.fixture
def outsider(signed_in, pump_type):
    """A planner who is limited to a site with one pump."""
    add_site(pump_type, "home")
    browser = signed_in("planner")
    sites.limit(User.objects.get(username="planner"), sites.named(["home"]))
    return browser


def test_another_site_changes_no_page_count_or_export_of_an_outsider(
    outsider, pump_type, monkeypatch
):
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)

    def shown(path):
        answer = outsider.get(path)
        text = answer.getvalue().decode() if answer.status_code == 200 else ""
        return re.sub(r"[\w:-]{32,}", "", text)  # Without the keys of forms, which are random.

    before = {
        path: text for path in paths("home") if "schema" not in path and (text := shown(path))
    }
    assert sum("home" in text for text in before.values()) > 40
    add_site(pump_type, SECRET)
    assert [path for path, text in before.items() if shown(path) != text] == []


def test_an_outsider_can_neither_open_nor_change_another_sites_records(outsider, pump_type):
    own = set(paths("home"))
    add_site(pump_type, SECRET)
    theirs = {path for path in paths() if path not in own and "format=" not in path}
    assert len(theirs) > 40
    answers = {
        (method, path): getattr(outsider, method)(path)
        for path in theirs
        if not (path.startswith("/admin/") or OUTWARD.search(path))  # For administrators alone.
        for method in (("get", "post", "patch", "delete") if "/api/" in path else ("get", "post"))
    }
    assert [call for call, answer in answers.items() if answer.status_code < 400] == []
    for (_, path), answer in answers.items():
        assert SECRET in path or SECRET not in answer.text, path


def test_every_model_behind_visible_to_has_a_rule(outsider):
    actor = User.objects.get(username="planner").actor
    for model in apps.get_models():
        if isinstance(rows := model._default_manager.all(), VisibleQuerySet):
            assert rows.visible_to(actor).query.where
    with pytest.raises(ImproperlyConfigured, match="needs a rule"):
        rule_for(MachineType, actor)
