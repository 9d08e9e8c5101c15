import pytest

from tests import service


@pytest.fixture
def installation(tmp_path):
    with service.ready_installation(tmp_path) as made:
        yield made
