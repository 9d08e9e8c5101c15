"""With `visible_to` closed, no URL may show anything of the plant: so each goes through it."""

import re

import pytest

from fleet.models import Device, Import, Job, Line, Site
from fleet.models.visibility import VisibleQuerySet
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
from tests.forgewatch_site.test_every_url import routes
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
    "sites": Site,
    "work|work-orders": WorkOrder,
}
QUERIES = ["", "?format=csv"]
EXPORTS = ["readings&type=pump", "assessments", "alerts", "actions", "devices"]


def paths():
    for path, _ in routes():
        path = re.sub("(?<=/api/v1/devices/)0|(?<=/api/v1/sites/)0", SECRET, path)
        path = path.replace("types/0", "types/pump")
        for words, model in BY_ID.items():
            path = re.sub(f"/({words})/0", rf"/\1/{model.objects.first().pk}", path)
        yield from (path + query for query in QUERIES)
    yield f"/api/v1/timeline/?device={SECRET}"
    yield from (f"/api/v1/export/?what={what}" for what in EXPORTS)


@pytest.fixture
def showing(signed_in, pump_type):
    add_pump(pump_type, SECRET)
    Job.objects.create(kind=SECRET, machine_type=pump_type)
    Import.objects.create(kind="readings", file_name=SECRET, size=1)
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
