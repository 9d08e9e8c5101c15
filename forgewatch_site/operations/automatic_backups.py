"""The backups that nobody asks for: on a schedule, and before an upgrade."""

import shutil
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.template.defaultfilters import filesizeformat
from django.utils import timezone

from fleet.jobs import runner
from fleet.jobs.progress import Progress
from fleet.models import Job
from fleet.validation.errors import InputError
from forgewatch_site.operations.backup import SCRATCH_PREFIX, back_up

KIND = "backup"
RETRY_AFTER = timedelta(hours=1)
SPARE_BYTES = 128 * 2**20  # A backup must not take the room that the next readings need.
ABANDONED_AFTER = timedelta(days=1)


def is_scheduled() -> bool:
    return bool(settings.BACKUP_HOURS and settings.BACKUPS_KEPT)


def latest_attempt() -> Job | None:
    ended = Job.objects.filter(kind=KIND, state__in=[Job.State.DONE, Job.State.FAILED])
    return ended.order_by("pk").last() if is_scheduled() else None


def request_if_due() -> None:
    last = Job.objects.filter(kind=KIND).order_by("pk").last()
    if is_scheduled() and (last is None or _is_outdated(last)):
        runner.request(KIND, None)


def _is_outdated(last: Job) -> bool:
    wait = timedelta(hours=settings.BACKUP_HOURS) if last.state == Job.State.DONE else RETRY_AFTER
    return last.is_finished and timezone.now() - last.created_at >= wait


def run(job: Job, progress: Progress) -> runner.Done:
    progress(0, "Copying the database")
    # No further steps: on PostgreSQL the copy's transaction may only read.
    path = _take(f"scheduled-{_now()}.backup")
    _keep_newest("scheduled-*.backup", settings.BACKUPS_KEPT, path)
    return runner.Done(f"Backed up to {path.name}.", {"file": str(path)})


def before_upgrade() -> None:
    applied = len(MigrationRecorder(connection).applied_migrations())
    if not (settings.BACKUPS_KEPT and "fleet_device" in connection.introspection.table_names()):
        return
    print("Backing up the database before it is upgraded.", file=sys.stderr)
    try:
        path = _take(f"before-upgrade-{_now()}-schema-{applied}.backup")
    except InputError as error:
        raise InputError(
            f"The database is not upgraded, as it could not be backed up. {error} "
            "If you have a backup of your own, run this once with FORGEWATCH_BACKUPS_KEPT=0."
        ) from None
    # An upgrade that fails at every start must not push out the backup from before its first try.
    _keep_newest(f"before-upgrade-*-schema-{applied}.backup", 1, path)
    _keep_newest("before-upgrade-*.backup", settings.BACKUPS_KEPT, path)
    print(f"Backed up to {path}.", file=sys.stderr)


def _take(name: str) -> Path:
    folder: Path = settings.BACKUP_FOLDER
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_abandoned_drafts(folder)
        needed, free = _database_bytes() + SPARE_BYTES, shutil.disk_usage(folder).free
        if needed > free:
            raise InputError(
                f"A backup needs {filesizeformat(needed)}, and {folder} has "
                f"{filesizeformat(free)} free. Make room, or set FORGEWATCH_BACKUP_FOLDER."
            )
        back_up(folder / name, report=lambda _: None)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Check FORGEWATCH_BACKUP_FOLDER."
        ) from None
    return folder / name


def _database_bytes() -> int:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_database_size(current_database())"
            if connection.vendor == "postgresql"
            else "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )
        return cursor.fetchone()[0]


def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(f"{SCRATCH_PREFIX}*"):
        if time.time() - draft.stat().st_mtime > ABANDONED_AFTER.total_seconds():
            shutil.rmtree(draft, ignore_errors=True)


def _keep_newest(pattern: str, count: int, new: Path) -> None:
    """The new one stays, even if the clock has been put back."""
    for old in sorted({*new.parent.glob(pattern)} - {new}, reverse=True)[count - 1 :]:
        old.unlink(missing_ok=True)


def _now() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"[:-3] + "Z"
