import pytest
from django.core.management import call_command

from fleet.assets.machine_types import load_type
from fleet.models import Reading


@pytest.fixture
def imported(db, tmp_path, capsys):
    """Imports a file by command, under the given channels or else the type proposed for it."""

    def run(content, *options, channels=None):
        (path := tmp_path / "file").write_bytes(
            content if type(content) is bytes else content.encode()
        )
        if channels:
            source = f'key = "file"\ncadence = "1s"\n{channels}'
        else:
            capsys.readouterr()
            call_command("propose_type", path)
            source = capsys.readouterr().out
        call_command("import_readings", path, "--type", load_type(source)[0].key, *options)
        return list(Reading.objects.order_by("device__name", "time"))

    return run
