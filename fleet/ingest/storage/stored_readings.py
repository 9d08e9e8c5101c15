"""Loads and replaces all that is stored about a device at one time: a reading and its flag."""

from collections.abc import Collection, Sequence

import msgspec
from django.db.models import OuterRef, QuerySet, Subquery

from fleet.assets import failures
from fleet.db import bulk, timeseries_sql
from fleet.ingest.parsing.cells import Value
from fleet.models import Device, FailureRecord, Reading

_FLAG = FailureRecord.Source.FLAG
_decode_values = msgspec.json.Decoder(dict[str, Value]).decode


class Content(msgspec.Struct, gc=False, array_like=True):
    values: dict[str, Value]
    waveforms: dict[str, bytes]
    failure_mode: str | None = None  # None unless the reading is flagged as a failure.


Contents = dict[bulk.Key, Content]


def load(keys: Sequence[bulk.Key]) -> Contents:
    contents = {
        keys[place]: Content(_decode_values(values), msgspec.msgpack.decode(waves) if waves else {})
        for place, values, waves in timeseries_sql.select(Reading, ["values", "waveforms"], keys)
    }
    if contents:
        for device_id, time, mode in _flags_around(contents).values_list("device", "time", "mode"):
            if content := contents.get((device_id, time)):
                content.failure_mode = mode
    return contents


def replace(old: Contents, new: Contents) -> list[bulk.Key]:
    """Take out `old`, as `load` gave it, and put in `new`. Gives the new keys, sorted."""
    keys = sorted(new)
    contents = list(map(new.__getitem__, keys))
    timeseries_sql.delete(Reading, list(old))
    bulk.insert(
        Reading,
        ["device_id", "time", "values", "waveforms"],
        zip(
            [device_id for device_id, _ in keys],
            (bulk.stored_time(time) for _, time in keys),
            bulk.to_json_each([content.values for content in contents]),
            [msgspec.msgpack.encode(c.waveforms) if c.waveforms else None for c in contents],
            strict=True,
        ),
    )
    _replace_flags(old, new)
    return keys


def note_extent(device_ids: Collection[int]) -> None:
    """Look up afresh when these devices' readings begin and end."""
    times = Reading.objects.filter(device=OuterRef("pk")).values("time")
    Device.objects.filter(pk__in=bulk.among(device_ids)).update(
        oldest_reading_time=Subquery(times.order_by("time")[:1]),
        newest_reading_time=Subquery(times.order_by("-time")[:1]),
    )


def _flags_around(keys: Collection[bulk.Key]) -> QuerySet[FailureRecord]:
    device_ids, times = zip(*keys, strict=True)
    return FailureRecord.objects.filter(
        source=_FLAG, device__in=bulk.among(set(device_ids)), time__range=(min(times), max(times))
    )


def _replace_flags(old: Contents, new: Contents) -> None:
    before, after = (
        {key: c.failure_mode for key, c in contents.items() if c.failure_mode is not None}
        for contents in (old, new)
    )
    if not (changed := {key for key, _ in before.items() ^ after.items()}):
        return
    stored = _flags_around(changed).values_list("pk", "device", "time")
    if outdated := [pk for pk, device_id, time in stored if (device_id, time) in changed]:
        FailureRecord.objects.filter(pk__in=bulk.among(outdated)).delete()
    FailureRecord.objects.bulk_create(
        FailureRecord(device_id=device_id, source=_FLAG, time=time, mode=mode)
        for (device_id, time), mode in after.items()
        if (device_id, time) in changed
    )
    failures.recount(changed)
