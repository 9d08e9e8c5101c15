"""Makes the installation that a released version left behind, from its backup."""

import shutil
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

from django.db import connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor

ALIAS = "released"


def lay_out(backup, installation):
    if url := installation.env.get("DATABASE_URL"):
        _fill_postgres(backup, urlsplit(url).path.strip("/"))
    else:  # A backup of SQLite is a copy of its file.
        installation.home.mkdir()
        shutil.copy(backup, installation.home / "forgewatch.sqlite3")


def _fill_postgres(backup, name):
    settings = connection.settings_dict | {"NAME": name}
    database = connections[ALIAS] = type(connections["default"])(settings, ALIAS)
    with closing(sqlite3.connect(backup)) as source, closing(database):
        applied = source.execute("SELECT app, name FROM django_migrations ORDER BY id").fetchall()
        state = MigrationExecutor(database).migrate(list(dict(applied).items()))
        with transaction.atomic(ALIAS), database.cursor() as cursor:
            cursor.execute("SET LOCAL TIME ZONE 'UTC'")
            for model in state.apps.get_models(include_auto_created=True):
                _copy(source, cursor, model)
    del connections[ALIAS]


def _copy(source, cursor, model):
    table = model._meta.db_table
    columns = ", ".join(f'"{field.column}"' for field in model._meta.concrete_fields)
    with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
        for row in source.execute(f"SELECT {columns} FROM {table}"):
            copy.write_row(row)
    if model._meta.auto_field:
        cursor.execute(
            f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}"
        )
