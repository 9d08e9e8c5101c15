"""The raw SQL that moves many rows at once. Building model instances would cost ten times more."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from django.db import connection
from django.db.models import Model
from django.db.models.expressions import RawSQL

# A device's id and a measurement time: the primary key of readings and assessments.
Key = tuple[int, datetime]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
_ENCODER = msgspec.json.Encoder()


def to_microseconds(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND


def from_microseconds(count: int) -> datetime:
    return EPOCH + count * MICROSECOND


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def to_json_each(values: Sequence[object]) -> list[str]:
    return _ENCODER.encode_lines(values).decode().split("\n")[:-1]


def among(values: Collection[int] | Collection[str]) -> RawSQL:
    """For an `__in` filter. It is one parameter, however many the values."""
    if connection.vendor == "sqlite":
        return RawSQL("SELECT value FROM json_each(%s)", [to_json(list(values))])
    if not values:
        return RawSQL("NULL", [])
    # The planner knows the length of an array, and so takes the index for a short one.
    kind = "text" if isinstance(next(iter(values)), str) else "bigint"
    return RawSQL(f"SELECT unnest(%s::{kind}[])", [list(values)])  # noqa: S611


def stored_times(times: Sequence[datetime]) -> list[str]:
    """`stored_time` of each, ten times faster."""
    text = to_json(times).replace("T", " ")
    return text[2:-3].split('Z","') if times else []


def stored_time(time: datetime) -> str:
    """A UTC time as Django writes it to SQLite. PostgreSQL, in a UTC session, reads that too."""
    return time.isoformat(" ")[:-6]


def insert(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Add rows whose values are as the database takes them: see `stored_time` and `to_json`."""
    target = f"{_table(model)} ({_list(columns)})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            slots = ", ".join(["%s"] * len(columns))
            cursor.executemany(f"INSERT INTO {target} VALUES ({slots})", list(rows))  # noqa: S608


def select(model: type[Model], columns: Sequence[str], keys: Sequence[Key]) -> dict[Key, Any]:
    """The given columns, undecoded, of those keys that have a row."""
    rows = _join(model, f"wanted.position, {_list(columns)}", "=", keys)
    return {keys[row[0]]: row[1:] for row in rows}


def select_since(model: type[Model], columns: Sequence[str], keys: Sequence[Key]) -> list[Any]:
    """The given columns, undecoded, of each key's device from that key's time on."""
    return _join(model, _list(columns), ">=", keys)


def _join(model: type[Model], columns: str, comparison: str, keys: Sequence[Key]) -> list[Any]:
    """Goes by the index. Joined to a table of devices, PostgreSQL would read every row."""
    if not keys:
        return []
    query = (
        f"SELECT {columns} FROM ({_keys_table()}) AS wanted "  # noqa: S608
        f"JOIN {_table(model)} ON device_id = wanted.id AND time {comparison} wanted.at"
    )
    with connection.cursor() as cursor:
        cursor.execute(query, [_keys_json(keys)])
        return cursor.fetchall()


def delete(model: type[Model], keys: Sequence[Key]) -> None:
    if not keys:
        return
    query = (
        f"DELETE FROM {_table(model)} "  # noqa: S608
        f"WHERE (device_id, time) IN (SELECT id, at FROM ({_keys_table()}) AS wanted)"
    )
    with connection.cursor() as cursor:
        cursor.execute(query, [_keys_json(keys)])


def update(model: type[Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Set columns by primary key. Each row is the new values, then the key."""
    key, names = model._meta.pk.column, list(map(connection.ops.quote_name, columns))
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            changes = ", ".join(f"{name} = %s" for name in names)
            cursor.executemany(f"UPDATE {_table(model)} SET {changes} WHERE {key} = %s", rows)  # noqa: S608
        elif rows:
            kinds = {f.column: f.cast_db_type(connection) for f in model._meta.concrete_fields}
            arrays = ", ".join(f"%s::{kinds[column]}[]" for column in (*columns, key))
            changes = ", ".join(f"{name} = sent.{name}" for name in names)
            cursor.execute(
                f"UPDATE {_table(model)} SET {changes} FROM unnest({arrays}) "  # noqa: S608
                f"AS sent ({_list(columns)}, sent_key) WHERE {key} = sent_key",
                list(map(list, zip(*rows, strict=True))),
            )


def _keys_table() -> str:
    if connection.vendor == "postgresql":
        return (
            "SELECT n - 1 AS position, (pair ->> 0)::bigint AS id, (pair ->> 1)::timestamptz AS at "
            "FROM jsonb_array_elements(%s::jsonb) WITH ORDINALITY AS pairs (pair, n)"
        )
    return (
        "SELECT key AS position, json_extract(value, '$[0]') AS id, "
        "json_extract(value, '$[1]') AS at FROM json_each(%s)"
    )


def _keys_json(keys: Sequence[Key]) -> str:
    device_ids, times = zip(*keys, strict=True)
    return to_json(list(zip(device_ids, stored_times(times), strict=True)))


def _table(model: type[Model]) -> str:
    return connection.ops.quote_name(model._meta.db_table)


def _list(columns: Sequence[str]) -> str:
    return ", ".join(map(connection.ops.quote_name, columns))
