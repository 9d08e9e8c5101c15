import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from django.db.models import F

from fleet.jobs import runner
from fleet.models import Job
from fleet.validation.errors import InputError
from forgewatch_site.operations import automatic_backups
from forgewatch_site.operations.health import Health
from forgewatch_site.tasks import schedule_backup
from tests import service
from tests.stored import homes
from tests.stored.conftest import unpacked

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def folder(settings, tmp_path):
    settings.BACKUP_FOLDER = tmp_path / "backups"
    return settings.BACKUP_FOLDER


@pytest.fixture
def quick_copies(monkeypatch):
    monkeypatch.setattr(automatic_backups, "back_up", lambda path, report: path.touch())


def after(hours):
    Job.objects.update(created_at=F("created_at") - timedelta(hours=hours))
    schedule_backup()
    runner.run_waiting()


def query(path, statement):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def test_a_scheduled_backup_holds_the_plant(folder, pump_type):
    after(0)
    (backup,) = folder.iterdir()
    assert ("pump",) in query(backup, "SELECT key FROM fleet_machinetype")


def test_one_is_taken_each_day_and_the_newest_three_stay(folder, quick_copies):
    folder.mkdir()
    (folder / "my-own.backup").touch()
    for hours in 0, 23, 1, 24, 24:
        after(hours)
    taken = [job.result["file"] for job in Job.objects.order_by("pk")]
    assert len(taken) == 4
    assert sorted(map(str, folder.iterdir())) == [str(folder / "my-own.backup"), *taken[1:]]


def test_a_failure_is_in_the_banner_until_a_retry_works(folder, quick_copies, signed_in):
    folder.touch()
    after(0)
    assert "The last backup failed." in signed_in("lead").get("/").text
    folder.unlink()
    after(0.5)
    assert Health.now().has_backup_failed
    after(0.5)
    assert not Health.now().has_backup_failed


def test_a_full_disk_is_in_the_banner_and_no_backup_fills_it(folder, settings, monkeypatch):
    usage = shutil.disk_usage(settings.HOME)._replace(total=2**40, free=2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    settings.DISK_RESERVE_BYTES = 2**30
    with pytest.raises(InputError, match=r"is not upgraded.* Make room"):
        automatic_backups.before_upgrade()
    assert "The disk for the data is nearly full: 1.0\xa0MB is left." in Health.now().troubles


def test_an_upgrade_that_keeps_failing_keeps_the_first_backup(folder, quick_copies):
    folder.mkdir()
    (first := folder / "before-upgrade-20200101T000000.000Z-schema-1.backup").touch()
    for _ in range(5):
        automatic_backups.before_upgrade()
    assert (first.exists(), len([*folder.iterdir()])) == (True, 2)


def test_an_upgrade_first_backs_up_what_the_earlier_version_stored(tmp_path):
    released = unpacked("0.1.0.sqlite3.xz", tmp_path)
    with service.installation(tmp_path) as installation:
        homes.lay_out(released, installation)
        assert "Backed up to" in installation.run("migrate").stderr
    (backup,) = (installation.home / "backups").iterdir()
    assert query(backup, "SELECT count(*) FROM fleet_reading") > [(500,)]
    for statement in (
        "SELECT app, name FROM django_migrations ORDER BY 1, 2",
        "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1",
        "SELECT device_id, time FROM fleet_reading ORDER BY 1, 2",
        "SELECT * FROM fleet_user ORDER BY id",
    ):
        assert query(backup, statement) == query(released, statement)
