"""Sets up a new database, and upgrades an old one, before a command uses it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from fleet.assets.machine_types import add_built_in_types

ADVISORY_LOCK = 0x666F7267  # Any number that no other user of the database has picked.


def bring_up_to_date() -> None:
    with _alone():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", interactive=False, verbosity=0)
        add_built_in_types()


@contextmanager
def _alone() -> Iterator[None]:
    """Make processes that start together, on any host, take turns."""
    if connection.vendor == "sqlite":
        with FileLock(settings.HOME / "install.lock"):
            yield
        return
    with closing(connection.separate_transaction()) as holder:  # type: ignore[attr-defined]
        with holder.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [ADVISORY_LOCK])
        yield
        holder.rollback()
