"""Loads and replaces all that is stored about a device at one time: a reading and its failure."""

from collections.abc import Collection, Sequence

import msgspec
from django.db.models import OuterRef, Subquery

from fleet.db import bulk, timeseries_sql
from fleet.ingest.parsing.cells import Value
from fleet.models import Device, LifeEvent, Reading

_FAILURE = LifeEvent.Kind.FAILURE
_decode_values = msgspec.json.Decoder(dict[str, Value]).decode


class Content(msgspec.Struct, gc=False, array_like=True):
    values: dict[str, Value]
    waveforms: dict[str, bytes]
    failure_mode: str | None = None  # None if the device did not fail.


Contents = dict[bulk.Key, Content]


def load(keys: Sequence[bulk.Key]) -> Contents:
    contents = {
        keys[place]: Content(_decode_values(values), msgspec.msgpack.decode(waves) if waves else {})
        for place, values, waves in timeseries_sql.select(Reading, ["values", "waveforms"], keys)
    }
    if contents:
        device_ids, times = zip(*contents, strict=True)
        failures = LifeEvent.objects.filter(
            kind=_FAILURE,
            device__in=bulk.among(set(device_ids)),
            time__range=(min(times), max(times)),
        )
        for device_id, time, mode in failures.values_list("device", "time", "mode"):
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
    _replace_failures(old, new)
    return keys


def note_extent(device_ids: Collection[int]) -> None:
    """Look up afresh when these devices' readings begin and end."""
    times = Reading.objects.filter(device=OuterRef("pk")).values("time")
    Device.objects.filter(pk__in=bulk.among(device_ids)).update(
        oldest_reading_time=Subquery(times.order_by("time")[:1]),
        newest_reading_time=Subquery(times.order_by("-time")[:1]),
    )


def _replace_failures(old: Contents, new: Contents) -> None:
    failed = {key: c.failure_mode for key, c in new.items() if c.failure_mode is not None}
    for (device_id, time), content in old.items():
        if content.failure_mode is not None and (device_id, time) not in failed:
            LifeEvent.objects.filter(device=device_id, kind=_FAILURE, time=time).delete()
    LifeEvent.objects.bulk_create(
        (
            LifeEvent(device_id=device_id, kind=_FAILURE, time=time, mode=mode)
            for (device_id, time), mode in failed.items()
        ),
        update_conflicts=True,
        unique_fields=["device", "kind", "time"],
        update_fields=["mode"],
    )
