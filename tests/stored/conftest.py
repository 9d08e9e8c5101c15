import lzma
from pathlib import Path

import pytest

# What released versions wrote. `0.1.0-two-sites` has the people, places and heads that 0.1.0 lacks.
STORED = sorted(Path(__file__).parent.glob("*.sqlite3.xz"))


def unpacked(name, folder):
    path = folder / "backup.sqlite3"
    path.write_bytes(lzma.decompress(Path(__file__).with_name(name).read_bytes()))
    return path


@pytest.fixture(params=[path.name for path in STORED])
def released(request, tmp_path):
    return unpacked(request.param, tmp_path)


@pytest.fixture
def backup(tmp_path):
    return unpacked("0.1.0.sqlite3.xz", tmp_path)
