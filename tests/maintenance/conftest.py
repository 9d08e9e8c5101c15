import pytest

from maintenance.models import Alert
from tests.endpoint import serving
from tests.plant import minutes_ago, reading, send


@pytest.fixture
def endpoint():
    with serving() as server:
        yield server


@pytest.fixture
def other_endpoint():
    with serving() as server:
        yield server


@pytest.fixture
def alert(pump_type):
    """A stop on the device `pump`, measured ten minutes ago."""
    send(pump_type, reading({"heat": 99}, device="pump", time=minutes_ago(10)))
    return Alert.objects.get()
