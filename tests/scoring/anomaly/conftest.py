import pytest
from django.core.management import call_command

from fleet.ingest.intake import import_history
from fleet.ingest.options import Options
from fleet.machine_types import load_type
from forgewatch_site.demo.shaft import HEALTHY
from tests.plant import table
from tests.scoring.anomaly.rigs import FAN_SOURCE, SHAFT_SOURCE, fan, learn, records, shaft


@pytest.fixture(scope="session")
def fan_model():
    return learn(FAN_SOURCE, fan(1_000))


@pytest.fixture(scope="session")
def shaft_model():
    return learn(SHAFT_SOURCE, shaft([HEALTHY] * 400))


def trained(source, healthy):
    machine_type = load_type(source)[0]
    import_history(machine_type, table(*records(healthy)), Options())
    call_command("train", "--type", machine_type.key)
    return machine_type


@pytest.fixture
def fan_type(db):
    return trained(FAN_SOURCE, fan(400))


@pytest.fixture
def shaft_type(db):
    return trained(SHAFT_SOURCE, shaft([HEALTHY] * 80))
