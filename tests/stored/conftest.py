import lzma
from pathlib import Path

import pytest

STORED = sorted(Path(__file__).parent.glob("*.sqlite3.xz"))


@pytest.fixture(params=STORED, ids=lambda path: path.name)
def backup(request, tmp_path):
    """What each released version wrote."""
    path = tmp_path / "backup.sqlite3"
    path.write_bytes(lzma.decompress(request.param.read_bytes()))
    return path
