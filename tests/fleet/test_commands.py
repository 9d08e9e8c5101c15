import pytest
from django.core.management import call_command
from rest_framework.test import APIClient

from fleet.assets.machine_types import load_type
from fleet.models import Device, LifeEvent, Reading, Token
from fleet.validation.errors import InputError
from tests.plant import PUMP_SOURCE, SAMPLE

pytestmark = pytest.mark.usefixtures("mill_type")


def import_readings(path, *options):
    call_command("import_readings", path, "--type", "cnc-mill", *options)


def test_importing_twice_stores_once(capsys):
    import_readings(SAMPLE)
    import_readings(SAMPLE)
    assert capsys.readouterr().out.splitlines() == [
        "4032 stored, 0 duplicates, 0 corrected, 0 rejected.",
        "0 stored, 4032 duplicates, 0 corrected, 0 rejected.",
    ]


def test_a_dry_run_counts_but_stores_nothing(capsys):
    import_readings(SAMPLE, "--dry-run")
    assert "4032 stored" in capsys.readouterr().out
    assert not Device.objects.exists()


def test_a_file_without_device_or_time_asks_for_them(tmp_path, capsys):
    path = tmp_path / "bare.csv"
    path.write_text("Title\n\ntorque\n40\nlots\n")
    with pytest.raises(InputError, match="--device NAME and --start TIME"):
        import_readings(path)
    import_readings(path, "--device", "m", "--start", "2024-01-01")
    assert "Rejected line 5, torque_nm: 'lots' is not a number." in capsys.readouterr().err
    assert Reading.objects.count() == 1


def test_a_file_with_no_usable_row_is_an_error(tmp_path):
    path = tmp_path / "misnamed.csv"
    path.write_text("device,time,moment\nm,2024-01-01,40\n")
    with pytest.raises(InputError, match="no usable row"):
        import_readings(path)


def test_the_published_mill_data_imports_as_it_is(datasets):
    import_readings(datasets / "ai4i/ai4i2020.csv", "--device", "m", "--start", "2024-01-01")
    assert Reading.objects.count() == 10_000
    assert LifeEvent.objects.count() == 339
    assert LifeEvent.objects.filter(mode="").count() == 9


def test_load_type_adds_and_then_updates(tmp_path, capsys):
    path = tmp_path / "pump.toml"
    path.write_text(PUMP_SOURCE, encoding="utf-8-sig")
    call_command("load_type", path)
    call_command("load_type", path)
    assert capsys.readouterr().out == "Added the type pump.\nUpdated the type pump.\n"


def test_a_token_is_printed_alone_and_stored_only_as_a_digest(capsys):
    call_command("create_token", "dashboard", "--role", "viewer")
    (secret,) = capsys.readouterr().out.splitlines()
    assert secret not in str(list(Token.objects.values()))
    client = APIClient(HTTP_AUTHORIZATION=f"Bearer {secret}")
    assert client.get("/api/v1/alerts/").status_code == 200
    Token.objects.all().delete()
    assert client.get("/api/v1/alerts/").status_code == 401


@pytest.mark.parametrize(
    ("name", "options", "outcome"),
    [
        (
            "skab/valve1/0.csv",
            ["--device", "pump"],
            "1147 stored, 0 duplicates, 0 corrected, 0 rejected",
        ),
        (
            "nab/machine_temperature_system_failure.csv",
            ["--device", "oven"],
            "22683 stored, 0 duplicates, 0 corrected, 12 rejected",
        ),
        ("drives/device_failure.csv", [], "124494 stored, 0 duplicates, 0 corrected, 0 rejected"),
        (
            "ai4i/AI4I-PMDI.csv",
            [],
            "10000 stored, 0 duplicates, 0 corrected, 0 rejected. Bad values dropped: 9",
        ),
    ],
)
def test_public_data_imports_under_the_type_proposed_for_it(
    datasets, capsys, name, options, outcome
):
    call_command("propose_type", datasets / name)
    machine_type, _ = load_type(capsys.readouterr().out)
    call_command("import_readings", datasets / name, "--type", machine_type.key, *options)
    assert capsys.readouterr().out == f"{outcome}.\n"
