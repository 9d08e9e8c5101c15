from random import Random

from django.utils import timezone

from fleet.assets.machine_types import load_type
from fleet.models import Device
from forgewatch_site.demo import shafts
from maintenance.tasks import score_pending
from maintenance.work.actions import log_action
from tests.plant import actor
from tests.rigs import SHAFT_SOURCE


def test_the_demos_faults_are_named_and_last_until_a_repair(db):
    def after_the_feed():
        shafts.send_readings(Random(0))
        score_pending()
        return dict(Device.objects.values_list("name", "state__reason"))

    load_type(SHAFT_SOURCE)
    shafts.build(report=print)
    reasons = after_the_feed()
    assert reasons["Port shaft"].startswith("Likely bearing wear")
    assert reasons["Starboard shaft"].startswith("Likely unbalance")
    assert reasons["Fan shaft"] == reasons["Spare shaft"] == "It runs as it does when healthy."
    port = Device.objects.get(name="Port shaft")
    log_action(port, kind="repair", time=timezone.now(), note="", actor=actor("planner"))
    assert after_the_feed()["Port shaft"] == reasons["Fan shaft"]
