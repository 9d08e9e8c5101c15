"""Stores checked rows. Sending a reading again changes nothing, so gateways can always retry."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, cast

from django.db import transaction
from django.utils import timezone

from fleet.assets.devices import present_names
from fleet.db import bulk
from fleet.ingest.parsing.checker import Rejection
from fleet.ingest.parsing.rows import Row
from fleet.ingest.storage import facts, journal, stored_readings
from fleet.ingest.storage.journal import Claim
from fleet.ingest.storage.reach import out_of_reach
from fleet.ingest.storage.repeats import GivenSoFar, fields_of, without_conflicts
from fleet.ingest.storage.stored_readings import Content, Contents
from fleet.jobs.pending_scores import mark_unscored
from fleet.jobs.wake_workers import Task, wake
from fleet.models import Device, Import, MachineType
from fleet.validation.errors import TooLargeError
from fleet.validation.limits import MAX_NEW_DEVICES_PER_CALL


@dataclass
class Tally:
    stored: int = 0
    duplicates: int = 0
    corrected: int = 0
    rejected: list[Rejection] = field(default_factory=list)
    dropped: list[Rejection] = field(default_factory=list)


@dataclass
class Changes:
    tally: Tally
    stored: Contents  # What was there already, for any of the rows.
    after: Contents
    rows: list[tuple[bulk.Key, Row]]
    new_device_ids: list[int] = field(default_factory=list)

    def claims(self, *, only_repeats: bool = False) -> list[Claim]:
        return journal.merged(
            [
                Claim(
                    (key[0], bulk.to_microseconds(key[1])),
                    facts.of_content(self.stored.get(key)),
                    facts.of_row(row),
                )
                for key, row in self.rows
                if key in self.stored or not only_repeats
            ]
        )


class _Held(NamedTuple):
    pk: int
    type_id: int
    newest: datetime | None
    site_id: int | None


def store(
    machine_type: MachineType,
    rows: Sequence[Row],
    *,
    file: GivenSoFar | None = None,
    sites: frozenset[int] = frozenset(),
) -> Changes:
    """Store rows that passed `storable_rows`, in one transaction. Those of a file are history.

    With `sites`, a row for a device anywhere else is rejected.
    """
    is_history = file is not None
    names = cast(set[str], {row.device for row in rows})
    with transaction.atomic():
        if len(devices := _lock_devices(names)) == len(names):
            return _write(machine_type, rows, devices, file, sites)
    with transaction.atomic():  # Afresh, because to add devices while holding some could deadlock.
        present = present_names(names)
        unknown = {*present.values()} - devices.keys()
        new_names = _add_devices(machine_type, unknown, is_history, sites)
        held = _lock_devices({*present.values()})
        devices = {given: held[name] for given, name in present.items() if name in held}
        changes = _write(machine_type, rows, devices, file, sites)
    changes.new_device_ids = [devices[name].pk for name in new_names]
    return changes


def _write(
    machine_type: MachineType,
    rows: Sequence[Row],
    devices: Mapping[str, _Held],
    file: GivenSoFar | None,
    sites: frozenset[int],
) -> Changes:
    is_history, foreign = file is not None, []
    if sites:
        devices = {name: held for name, held in devices.items() if held.site_id in sites}
        foreign = [
            Rejection(row.index, "device", out_of_reach(row.device))
            for row in rows
            if row.device not in devices
        ]
        rows = [row for row in rows if row.device in devices]
    own = {name: held for name, held in devices.items() if held.type_id == machine_type.pk}
    changes = _plan(rows, own, file)
    changes.tally.rejected += foreign
    corrected = {key: old for key, old in changes.stored.items() if key in changes.after}
    keys = stored_readings.replace(corrected, changes.after)
    if changes.stored and not is_history:
        readings = Import.Kind.READINGS
        if journal.is_any_undoable(readings):
            journal.note_repeats(readings, changes.claims(only_repeats=True))
    _note_arrival({*own.values()}, keys, is_history)
    if keys:
        mark_unscored(keys, is_history=is_history)
        wake(Task.READINGS)
    return changes


def _add_devices(
    machine_type: MachineType, names: set[str], is_history: bool, sites: frozenset[int]
) -> list[str]:
    if len(sites) > 1:  # Nothing says at which of them a new device stands.
        return []
    known = Device.objects.filter(name__in=bulk.among(names)).order_by()
    new = sorted(names.difference(known.values_list("name", flat=True)))
    if len(new) > MAX_NEW_DEVICES_PER_CALL and not is_history:
        raise TooLargeError(f"One call may add {MAX_NEW_DEVICES_PER_CALL:,} devices at most.")
    site_id = min(sites, default=None)
    devices = [Device(name=name, machine_type=machine_type, site_id=site_id) for name in new]
    Device.objects.bulk_create(devices, ignore_conflicts=True)
    return new


def _lock_devices(names: set[str]) -> dict[str, _Held]:
    locked = Device.objects.locked().filter(name__in=bulk.among(names))
    rows = locked.values_list("name", "pk", "machine_type", "newest_reading_time", "site")
    return {row[0]: _Held(*row[1:]) for row in rows}


def _plan(rows: Sequence[Row], devices: Mapping[str, _Held], file: GivenSoFar | None) -> Changes:
    tally = Tally()
    keyed: list[tuple[bulk.Key, Row]] = []
    maybe_stored = set()  # Most readings are newer than anything stored, and need no look-up.
    for row in rows:
        device = devices.get(row.device)  # type: ignore[arg-type]
        if device and row.time:
            keyed.append((key := (device.pk, row.time), row))
            if device.newest and row.time <= device.newest:
                maybe_stored.add(key)
        else:
            reason = f"{row.device} is a device of another machine type."
            tally.rejected.append(Rejection(row.index, "device", reason))

    stored = stored_readings.load(list(maybe_stored))
    after: Contents = {}
    changes = Changes(tally, stored, after, keyed)
    if file and (stored or len(dict(keyed)) < len(keyed)):
        return _plan_repeats(changes, file)
    for key, row in keyed:
        old = after.get(key) or stored.get(key)
        if old is None:
            mode = row.failure.mode if row.failure and row.failure.happened else None
            after[key] = Content(row.values, row.waveforms, mode)
            tally.stored += 1
        elif (new := _amended(old, row)) == old:
            tally.duplicates += 1
        else:
            after[key] = new
            tally.corrected += 1
    return changes


def _plan_repeats(changes: Changes, file: GivenSoFar) -> Changes:
    """A file corrects what others stored, but never itself."""
    tally, stored, after, kept = changes.tally, changes.stored, changes.after, []
    given = file.at(row for key, row in changes.rows if key in stored)
    for key, row in changes.rows:
        old, earlier = after.get(key) or stored.get(key), given.get((row.device, row.time))
        conflicts: list[Rejection] = []
        if old and earlier is not None:
            row, conflicts = without_conflicts(row, old, earlier)
        new = _amended(old or Content({}, {}), row)
        if new == old and conflicts:
            tally.rejected.append(conflicts[0])
        elif new == old:
            tally.duplicates += 1
        else:
            after[key] = new
            tally.dropped += conflicts
            # In long form, a later row adds its tag to the reading that an earlier one began.
            is_addition = old is None or (earlier is not None and _only_adds(old, new))
            tally.stored += is_addition
            tally.corrected += not is_addition
        given.setdefault((row.device, row.time), set()).update(fields_of(row))
        kept.append((key, row))
    changes.rows = kept
    return changes


def _only_adds(old: Content, new: Content) -> bool:
    return facts.of_content(old).items() <= facts.of_content(new).items()


def _amended(old: Content, row: Row) -> Content:
    """What a row leaves out stays, so that a partial resend loses nothing."""
    mode = old.failure_mode
    if row.failure:
        mode = (row.failure.mode or mode or "") if row.failure.happened else None
    return Content(old.values | row.values, old.waveforms | row.waveforms, mode)


def _note_arrival(
    devices: Collection[_Held], sorted_keys: list[bulk.Key], is_history: bool
) -> None:
    sent, earliest = dict(sorted_keys), dict(reversed(sorted_keys))
    reaching_back = [
        pk for pk, _, time, _ in devices if pk in sent and (time is None or earliest[pk] < time)
    ]
    if reaching_back:
        stored_readings.note_extent(reaching_back)
    newest = [max(filter(None, [device.newest, sent.get(device.pk)])) for device in devices]
    seen = {} if is_history else {"gateway_seen_at": bulk.stored_time(timezone.now())}
    bulk.update(
        Device,
        ["newest_reading_time", *seen],
        [
            (time, *seen.values(), device.pk)
            for device, time in zip(devices, map(bulk.stored_time, newest), strict=True)
        ],
    )
