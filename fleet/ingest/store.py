"""Stores checked rows. Sending a reading again changes nothing, so gateways can always retry."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import cast

import msgspec
from django.db import transaction
from django.utils import timezone

from fleet import bulk
from fleet.backlog import mark_unscored
from fleet.doorbell import Bell, ring
from fleet.errors import TooLargeError
from fleet.ingest.cells import Value
from fleet.ingest.rows import Rejection, Row
from fleet.limits import MAX_NEW_DEVICES_PER_CALL
from fleet.models import Device, LifeEvent, MachineType, Reading

NamedKey = tuple[str, datetime]


@dataclass
class Tally:
    stored: int = 0
    duplicates: int = 0
    corrected: int = 0
    rejected: list[Rejection] = field(default_factory=list)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.stored + other.stored,
            self.duplicates + other.duplicates,
            self.corrected + other.corrected,
            sorted(self.rejected + other.rejected, key=lambda rejection: rejection.row),
        )


class _Content(msgspec.Struct, gc=False):
    """All that is known about one device at one time."""

    values: dict[str, Value]
    waveforms: dict[str, bytes]
    failure_mode: str | None = None  # None if the device did not fail.

    def amended_by(self, row: Row) -> "_Content":
        """What a row leaves out stays, so that a partial resend loses nothing."""
        mode = self.failure_mode
        if row.failure:
            mode = (row.failure.mode or mode or "") if row.failure.happened else None
        return _Content(self.values | row.values, self.waveforms | row.waveforms, mode)


@dataclass
class _Plan:
    tally: Tally
    before: dict[NamedKey, _Content]
    after: dict[NamedKey, _Content]


def store(machine_type: MachineType, rows: Sequence[Row], *, is_history: bool) -> Tally:
    """Store rows that passed `check_for_storing`, in one transaction."""
    with transaction.atomic():
        devices = _lock_devices(machine_type, _names(rows), is_history)
        plan = _plan(machine_type, rows, devices)
        changed = {(devices[name].pk, time): new for (name, time), new in plan.after.items()}
        replaced = [(devices[name].pk, time) for name, time in plan.before.keys() & plan.after]
        keys = sorted(changed)
        bulk.delete(Reading, replaced)
        _insert_readings((key, changed[key]) for key in keys)
        _write_failures(plan, devices)
        _note_arrival(
            [d for d in devices.values() if d.machine_type_id == machine_type.pk], keys, is_history
        )
        if keys:
            mark_unscored(keys, is_history=is_history)
            ring(Bell.READINGS)
    return plan.tally


def preview(machine_type: MachineType, rows: Sequence[Row]) -> Tally:
    """What `store` would do."""
    devices = Device.objects.in_bulk(_names(rows), field_name="name")
    return _plan(machine_type, rows, devices).tally


def _names(rows: Sequence[Row]) -> list[str]:
    return sorted({row.device for row in rows if row.device})


def _lock_devices(
    machine_type: MachineType, names: list[str], is_history: bool
) -> dict[str, Device]:
    """Create what is new and lock them all, in name order so that two calls cannot deadlock."""
    known = Device.objects.only("name").in_bulk(names, field_name="name")
    new = [Device(name=name, machine_type=machine_type) for name in names if name not in known]
    if len(new) > MAX_NEW_DEVICES_PER_CALL and not is_history:
        raise TooLargeError(f"One call may add {MAX_NEW_DEVICES_PER_CALL:,} devices at most.")
    Device.objects.bulk_create(new, ignore_conflicts=True)
    locked = Device.objects.select_for_update(no_key=True).order_by("name")
    return locked.in_bulk(names, field_name="name")


def _plan(machine_type: MachineType, rows: Sequence[Row], devices: Mapping[str, Device]) -> _Plan:
    foreign = {name for name, d in devices.items() if d.machine_type_id != machine_type.pk}
    keys = cast(list[NamedKey], [(row.device, row.time) for row in rows])
    plan = _Plan(Tally(), _stored_contents(keys, devices), {})
    nothing = _Content({}, {})
    for key, row in zip(keys, rows, strict=True):
        if row.device in foreign:
            reason = f"{row.device} is a device of another machine type."
            plan.tally.rejected.append(Rejection(row.index, "device", reason))
            continue
        old = plan.after.get(key) or plan.before.get(key)
        new = (old or nothing).amended_by(row)
        if new == old:
            plan.tally.duplicates += 1
            continue
        plan.after[key] = new
        if old:
            plan.tally.corrected += 1
        else:
            plan.tally.stored += 1
    return plan


def _stored_contents(
    keys: Iterable[NamedKey], devices: Mapping[str, Device]
) -> dict[NamedKey, _Content]:
    # Most readings are newer than anything stored, and need no look-up.
    newest = {name: d.newest_reading_time for name, d in devices.items() if d.newest_reading_time}
    candidates = {
        (devices[name].pk, time): (name, time)
        for name, time in keys
        if name in newest and time <= newest[name]
    }
    contents = {
        key: _Content(
            msgspec.json.decode(values), msgspec.msgpack.decode(waveforms) if waveforms else {}
        )
        for key, (values, waveforms) in bulk.select(
            Reading, ["values", "waveforms"], list(candidates)
        ).items()
    }
    if contents:
        times = [time for _, time in contents]
        failures = LifeEvent.objects.filter(
            kind=LifeEvent.Kind.FAILURE, time__range=(min(times), max(times))
        )
        for device_id, time, mode in failures.values_list("device", "time", "mode"):
            if content := contents.get((device_id, time)):
                content.failure_mode = mode
    return {candidates[key]: content for key, content in contents.items()}


def _insert_readings(readings: Iterable[tuple[bulk.Key, _Content]]) -> None:
    bulk.insert(
        Reading,
        ["device_id", "time", "values", "waveforms"],
        (
            (
                device_id,
                bulk.stored_time(time),
                bulk.to_json(content.values),
                msgspec.msgpack.encode(content.waveforms) if content.waveforms else None,
            )
            for (device_id, time), content in readings
        ),
    )


def _write_failures(plan: _Plan, devices: Mapping[str, Device]) -> None:
    kind = LifeEvent.Kind.FAILURE
    for (name, time), old in plan.before.items():
        if old.failure_mode is not None and plan.after.get((name, time), old).failure_mode is None:
            LifeEvent.objects.filter(device=devices[name], kind=kind, time=time).delete()
    LifeEvent.objects.bulk_create(
        (
            LifeEvent(device=devices[name], kind=kind, time=time, mode=new.failure_mode)
            for (name, time), new in plan.after.items()
            if new.failure_mode is not None
        ),
        update_conflicts=True,
        unique_fields=["device", "kind", "time"],
        update_fields=["mode"],
    )


def _note_arrival(devices: list[Device], sorted_keys: list[bulk.Key], is_history: bool) -> None:
    newest_sent = dict(sorted_keys)
    now = timezone.now()
    updates = []
    for device in devices:
        newest = max(filter(None, [device.newest_reading_time, newest_sent.get(device.pk)]))
        seen = device.gateway_seen_at if is_history else now
        updates.append((bulk.stored_time(newest), seen and bulk.stored_time(seen), device.pk))
    bulk.update(Device, ["newest_reading_time", "gateway_seen_at"], updates)
