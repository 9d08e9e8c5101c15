"""Scores the backlog and stores the assessments."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db import OperationalError, transaction
from django.db.models import OuterRef, Subquery
from django.utils import timezone
from msgspec.structs import astuple

from fleet import bulk
from fleet.backlog import keys_of
from fleet.models import Backlog, Device, MachineType
from scoring import leases, outlines
from scoring.anomaly.neighbours import followers
from scoring.assessing import assess_in_context
from scoring.frames import load_keys
from scoring.ml.assess import Verdict
from scoring.ml.model import Model
from scoring.models import Assessment, DeviceState
from scoring.registry import Served, served_model

logger = logging.getLogger(__name__)

STORED_COLUMNS = [*Verdict.__struct_fields__, "model_version_id", "time"]


class Scored(msgspec.Struct, gc=False):
    device_id: int
    time: datetime
    values: dict[str, Any]
    verdict: Verdict
    served: Served
    is_news: bool  # It speaks for the present, so a person may need to hear of it.


# Called in the transaction that stores the assessments, so that both happen or neither.
OnScored = Callable[[list[Scored]], None]


def drain_backlog(on_scored: OnScored) -> None:
    """Outlines are drawn only while no reading waits, and one at a time."""
    while (lease := leases.claim()) or outlines.draw_next():
        if lease:
            _settle_lease(lease, on_scored)


def _settle_lease(lease: leases.Lease, on_scored: OnScored) -> None:
    type_ids = {entry.device.machine_type_id for entry in lease.entries}
    for machine_type in MachineType.objects.filter(pk__in=type_ids):
        entries = [e for e in lease.entries if e.device.machine_type_id == machine_type.pk]
        _settle(lease, machine_type, entries, on_scored)


def _settle(
    lease: leases.Lease, machine_type: MachineType, entries: list[Backlog], on_scored: OnScored
) -> None:
    """A device that cannot be scored waits out the lease, and holds back no other."""
    try:
        _commit(lease, machine_type, entries, _score(machine_type, entries), on_scored)
        return
    except OperationalError:  # No device's fault, so dividing would only repeat it.
        logger.exception("Scoring failed for the type %s; it will be retried.", machine_type.key)
        return
    except Exception:
        devices = sorted({entry.device_id for entry in entries})
        if len(devices) == 1:
            logger.exception("Scoring failed for %s; it will be retried.", entries[0].device)
            return
    middle = devices[len(devices) // 2]
    _settle(lease, machine_type, [e for e in entries if e.device_id < middle], on_scored)
    _settle(lease, machine_type, [e for e in entries if e.device_id >= middle], on_scored)


def _score(machine_type: MachineType, entries: list[Backlog]) -> list[Scored]:
    definition = machine_type.definition
    served = served_model(machine_type)
    sources: dict[bulk.Key, list[Backlog]] = defaultdict(list)
    for entry in entries:
        for key in keys_of(entry):
            sources[key].append(entry)
    if served.model:
        sources = _affected_later(entries, served.model) | sources

    late_after = definition.late_after
    scored = []
    for keys, values, frame in load_keys(definition, sorted(sources)):
        verdicts = served.vouched(assess_in_context(machine_type, served.model, frame))
        scored += [
            Scored(*key, reading, verdict, served, _is_news(key[1], sources[key], late_after))
            for key, reading, verdict in zip(keys, values, verdicts, strict=True)
        ]
    return scored


def _affected_later(entries: list[Backlog], model: Model) -> dict[bulk.Key, list[Backlog]]:
    """Readings whose history has changed, because earlier ones arrived after them."""
    affected: dict[bulk.Key, list[Backlog]] = {}
    look_back = model.look_back
    for entry in entries:
        first, last = map(bulk.from_microseconds, (entry.times[0], entry.times[-1]))
        if first == entry.device.newest_reading_time:
            continue
        if look_back:
            later = entry.device.readings.filter(time__gt=first, time__lte=last + look_back)
            affected |= {key: [entry] for key in later.values_list("device", "time")}
        if model.anomaly:
            keys = followers(entry.device_id, first, last, model.anomaly.lookback)
            affected |= {key: [entry] for key in keys}
    return affected


def _is_news(time: datetime, entries: list[Backlog], late_after: timedelta) -> bool:
    for entry in entries:
        is_timely = time >= entry.received_at - late_after
        is_newest = time == entry.device.newest_reading_time
        if (is_timely and is_newest) if entry.is_history else (is_timely or is_newest):
            return True
    return False


def _commit(
    lease: leases.Lease,
    machine_type: MachineType,
    entries: list[Backlog],
    scored: list[Scored],
    on_scored: OnScored,
) -> None:
    with transaction.atomic():
        states = lease.lock_devices_still_held({entry.device_id for entry in entries})
        shown_times = dict(states.values_list("pk", "time"))
        scored = [item for item in scored if item.device_id in shown_times]
        _store(scored)
        newest = {item.device_id: item for item in scored}
        _show([i for pk, i in newest.items() if i.time >= (shown_times[pk] or i.time)])
        on_scored(scored)
        # The stretch of a device's previous verdict may have been finished by these.
        keys = [(item.device_id, item.time) for item in scored]
        keys += [(pk, time) for pk, time in shown_times.items() if time]
        latest = {entry.device_id: entry.device.newest_reading_time for entry in entries}
        outlines.mark_changed(machine_type.definition, keys, latest)
        done = [entry.pk for entry in entries if entry.device_id in shown_times]
        Backlog.objects.filter(pk__in=bulk.among(done)).delete()
        leases.release(set(shown_times))


def _store(scored: list[Scored]) -> None:
    """Most are later than any stored assessment, and so have none to replace."""
    newest = Assessment.objects.filter(device=OuterRef("pk")).order_by("-time").values("time")[:1]
    devices = Device.objects.filter(pk__in=bulk.among({item.device_id for item in scored}))
    until = {pk: time for pk, time in devices.values_list("pk", Subquery(newest)) if time}
    again = [i for i in scored if i.device_id in until and i.time <= until[i.device_id]]
    bulk.delete(Assessment, [(item.device_id, item.time) for item in again])
    bulk.insert(Assessment, [*STORED_COLUMNS, "device_id"], _rows(scored))


def _show(newest: list[Scored]) -> None:
    now = bulk.stored_time(timezone.now())
    bulk.update(DeviceState, ["scored_at", *STORED_COLUMNS], [(now, *r) for r in _rows(newest)])


def _rows(scored: list[Scored]) -> Iterator[tuple[object, ...]]:
    """The values of STORED_COLUMNS, then the device's id."""
    times = bulk.stored_times([item.time for item in scored])
    for item, time in zip(scored, times, strict=True):
        band, *figures = astuple(item.verdict)
        yield str(band), *figures, item.served.version_id, time, item.device_id
