import pytest
from django.core.management import call_command

from fleet.assets.machine_types import load_type
from fleet.ingest.imports.readings import import_history
from fleet.ingest.parsing.options import Options
from forgewatch_site.demo.shaft_simulator import HEALTHY
from tests.plant import table
from tests.rigs import FAN_SOURCE, SHAFT_SOURCE, fan, records, shaft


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
