"""Copies every table from one database to another, of the same kind or not."""

from collections.abc import Callable, Iterator
from typing import Any

from django.apps.registry import Apps
from django.core.management.color import no_style
from django.db import OperationalError, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import BinaryField, JSONField, Max, Model, TextField
from django.db.models.functions import Cast

from fleet.db import bulk

ROWS_AT_A_TIME = 2_000
BLOBS_AT_A_TIME = 50  # A reading's waveforms can take megabytes.
ATTEMPTS_TO_EMPTY = 10


def copy_tables(
    source: BaseDatabaseWrapper,
    target: BaseDatabaseWrapper,
    apps: Apps,
    report: Callable[[str], None],
) -> None:
    """Replace all that `target` holds, in one transaction. Both must have the schema of `apps`."""
    models = [m for m in apps.get_models(include_auto_created=True) if not m._meta.proxy]
    with transaction.atomic(target.alias):
        _empty(target, [model._meta.db_table for model in models])
        for model in models:  # Foreign keys are checked at the commit, so any order will do.
            if model._base_manager.using(source.alias).exists():
                report(f"Copying {model._meta.verbose_name_plural}")
                _insert(target, model, _rows(source, target, model))
                _advance_sequence(target, model)


def _advance_sequence(database: BaseDatabaseWrapper, model: type[Model]) -> None:
    """Never back, as Django's reset would: no rollback undoes that. SQLite does this by itself."""
    if database.vendor == "postgresql" and (field := model._meta.auto_field):
        highest = model._base_manager.using(database.alias).aggregate(id=Max("pk"))["id"]
        with database.cursor() as cursor:
            cursor.execute(
                "SELECT setval(name, greatest(nextval(name), %s)) "
                "FROM pg_get_serial_sequence(%s, %s) AS name",
                [highest, model._meta.db_table, field.column],
            )


def _empty(database: BaseDatabaseWrapper, tables: list[str]) -> None:
    for attempts_left in reversed(range(ATTEMPTS_TO_EMPTY)):
        try:
            database.ops.execute_sql_flush(database.ops.sql_flush(no_style(), tables))
            return
        except OperationalError:  # PostgreSQL ends a deadlock with a running worker this way.
            if not attempts_left or database.vendor == "sqlite":
                raise


def _rows(
    source: BaseDatabaseWrapper, target: BaseDatabaseWrapper, model: type[Model]
) -> Iterator[list[Any]]:
    fields = model._meta.concrete_fields
    # JSON travels as text, which is quicker and keeps its null apart from SQL's.
    is_json = [isinstance(field, JSONField) for field in fields]
    columns = [
        Cast(field.attname, TextField()) if as_text else field.attname
        for field, as_text in zip(fields, is_json, strict=True)
    ]
    has_blobs = any(isinstance(field, BinaryField) for field in fields)
    rows = model._base_manager.using(source.alias).order_by().values_list(*columns)
    for row in rows.iterator(BLOBS_AT_A_TIME if has_blobs else ROWS_AT_A_TIME):
        yield [
            value if as_text else field.get_db_prep_save(value, target)
            for value, field, as_text in zip(row, fields, is_json, strict=True)
        ]


def _insert(database: BaseDatabaseWrapper, model: type[Model], rows: Iterator[list[Any]]) -> None:
    columns = [str(field.column) for field in model._meta.concrete_fields]
    if database.vendor == "postgresql":  # Which only the installation's own database can be.
        bulk.insert(model, columns, rows)
        return
    table, *names = map(database.ops.quote_name, [model._meta.db_table, *columns])
    slots = ", ".join(["%s"] * len(names))
    statement = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({slots})"  # noqa: S608
    with database.cursor() as cursor:
        cursor.executemany(statement, rows)  # type: ignore[arg-type]
