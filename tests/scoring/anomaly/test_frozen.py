import pandas as pd
import pytest
from django.utils import timezone

from fleet.assets.machine_types import load_type
from fleet.models import Device
from maintenance.alerts.frozen import check_for_frozen_values
from tests.plant import send
from tests.rigs import FAN_SOURCE, fan, records
from tests.scoring.anomaly.conftest import trained


@pytest.mark.parametrize("has_model", [False, True])
@pytest.mark.parametrize(
    ("stuck", "frozen"),
    [
        ({"speed": 0, "shake": 0, "current": 0}, None),
        ({"speed": 0}, {"speed": 0}),
        ({"speed": 0, "shake": 72, "current": 0}, {"speed": 0, "shake": 72, "current": 0}),
    ],
    ids=["stopped", "a dead tachometer", "shaking at speed 0"],
)
def test_a_machine_counts_as_stopped_only_if_its_sensors_agree(db, has_model, stuck, frozen):
    machine_type = trained(FAN_SOURCE, fan(60)) if has_model else load_type(FAN_SOURCE)[0]
    readings = pd.concat([fan(30, seed=1), fan(15, seed=2).assign(**stuck)])
    times = pd.date_range(end=timezone.now(), periods=45, freq="min")
    send(machine_type, *records(readings.assign(time=times)))
    check_for_frozen_values()
    assert Device.objects.get().frozen_values == frozen
