"""A backup is one SQLite file with every table, whichever database it came from."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from urllib.parse import quote

from django.apps import apps
from django.apps.registry import Apps
from django.conf import settings
from django.db import DatabaseError, connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from fleet.models import Device, Token, User
from fleet.validation.errors import InputError
from forgewatch_site.operations.copying import copy_tables
from forgewatch_site.runtime import home

ALIAS = "backup"
SCRATCH_PREFIX = ".forgewatch-"
Report = Callable[[str], None]


def back_up(path: Path, report: Report) -> None:
    """Write the database as it was at one moment. Nobody has to wait meanwhile."""
    if path.exists():
        raise InputError(f"{path} exists already. Choose a new name.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}.")
    with _scratch_file(path.parent) as draft:
        if connection.vendor == "sqlite":
            _snapshot(Path(connection.settings_dict["NAME"]), draft)
        else:
            with _opened(draft) as target:
                schema = _mirror_schema(target)
                with transaction.atomic(), connection.cursor() as cursor:
                    cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                    copy_tables(connection, target, schema, report)
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)  # A backup that was cut short never has the name of a whole one.


def restore(path: Path, report: Report, *, replace: bool = False) -> None:
    """All of it or none. The backup itself is only read."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if not replace and any(model.objects.exists() for model in (Device, User, Token)):
        raise InputError("This installation has data. Give --replace to lose it for the backup's.")
    with _scratch_file(settings.HOME) as copy:
        _snapshot(path, copy)
        with ExitStack() as stack:
            try:
                source = stack.enter_context(_opened(copy))
                _upgrade(source)
                _check(source)
            except DatabaseError as error:
                raise InputError(f"{path} is damaged: {error}") from None
            copy_tables(source, connection, apps, report)


def _mirror_schema(target: BaseDatabaseWrapper) -> Apps:
    """Give an empty file the database's schema, which before an upgrade is an earlier version's."""
    applied = MigrationRecorder(connection).applied_migrations()
    executor = MigrationExecutor(target)
    steps = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [(step, False) for step, _ in steps if (step.app_label, step.name) in applied]
    return executor.migrate(None, plan).apps


def _upgrade(backup: BaseDatabaseWrapper) -> None:
    executor = MigrationExecutor(backup)
    loader = executor.loader
    ours = {key for key in loader.applied_migrations if key[0] in loader.migrated_apps}
    if ours - loader.disk_migrations.keys():
        raise InputError("A later version of forgewatch wrote this backup. Upgrade first.")
    executor.migrate(loader.graph.leaf_nodes())


def _check(source: BaseDatabaseWrapper) -> None:
    source.check_constraints()
    for model in apps.get_models():
        list(model._base_manager.using(ALIAS).values_list()[:1])


def read_only_uri(path: PurePath) -> str:
    """`as_uri` would make a host of a Windows share's server, which SQLite refuses."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode=ro"


def _snapshot(source: Path, target: Path) -> None:
    try:
        with closing(sqlite3.connect(read_only_uri(source), uri=True)) as database:
            database.execute("SELECT key FROM fleet_machinetype")  # Or it is somebody else's.
            database.execute("VACUUM INTO ?", [str(target)])
    except sqlite3.Error as error:
        raise InputError(f"Cannot copy {source} as a forgewatch database: {error}.") from None


@contextmanager
def _scratch_file(folder: Path) -> Iterator[Path]:
    with TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=folder) as scratch:
        yield home.private_file(Path(scratch) / "copy.sqlite3")


@contextmanager
def _opened(path: Path) -> Iterator[BaseDatabaseWrapper]:
    options = {"ENGINE": "django.db.backends.sqlite3", "NAME": path, "OPTIONS": {}}
    database = connections[ALIAS] = DatabaseWrapper(connection.settings_dict | options, ALIAS)
    try:
        yield database
    finally:
        database.close()
        del connections[ALIAS]
