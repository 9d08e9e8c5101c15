"""Scores the backlog and stores the assessments."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db import transaction
from django.utils import timezone

from fleet import bulk
from fleet.backlog import keys_of
from fleet.models import Backlog, MachineType, Reading
from scoring import leases
from scoring.context import with_context
from scoring.frames import readings_frame
from scoring.ml.assess import Verdict, assess
from scoring.models import Assessment, DeviceState
from scoring.registry import Served, served_model

logger = logging.getLogger(__name__)

STORED_COLUMNS = [*Verdict._fields, "model_version_id", "time"]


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
    while lease := leases.claim():
        type_ids = {entry.device.machine_type_id for entry in lease.entries}
        for machine_type in MachineType.objects.filter(pk__in=type_ids):
            entries = [e for e in lease.entries if e.device.machine_type_id == machine_type.pk]
            try:
                _commit(lease, entries, _score(machine_type, entries), on_scored)
            except Exception:
                # The lease holds these back for a while, and other types go on.
                logger.exception(
                    "Scoring failed for the type %s; it will be retried.", machine_type.key
                )


def _score(machine_type: MachineType, entries: list[Backlog]) -> list[Scored]:
    definition = machine_type.definition
    served = served_model(machine_type)
    sources: dict[bulk.Key, list[Backlog]] = defaultdict(list)
    for entry in entries:
        for key in keys_of(entry):
            sources[key].append(entry)
    if look_back := served.model.look_back if served.model else None:
        sources = _affected_later(entries, look_back) | sources

    stored = bulk.select(Reading, ["values"], list(sources))
    keys = sorted(stored)
    values = [msgspec.json.decode(stored[key][0]) for key in keys]
    frame = readings_frame(definition, [k[0] for k in keys], [k[1] for k in keys], values)
    if keys and look_back:
        frame = with_context(machine_type, frame, look_back)
    verdicts = assess(definition, served.model, frame)
    late_after = definition.late_after
    return [
        Scored(*key, reading, verdict, served, _is_news(key[1], sources[key], late_after))
        for key, reading, verdict in zip(keys, values, verdicts, strict=True)
    ]


def _affected_later(entries: list[Backlog], look_back: timedelta) -> dict[bulk.Key, list[Backlog]]:
    """Readings whose history has changed, because earlier ones arrived after them."""
    affected: dict[bulk.Key, list[Backlog]] = {}
    for entry in entries:
        first, last = map(bulk.from_microseconds, (entry.times[0], entry.times[-1]))
        if first != entry.device.newest_reading_time:
            later = entry.device.readings.filter(time__gt=first, time__lte=last + look_back)
            affected |= {key: [entry] for key in later.values_list("device", "time")}
    return affected


def _is_news(time: datetime, entries: list[Backlog], late_after: timedelta) -> bool:
    for entry in entries:
        is_timely = time >= entry.received_at - late_after
        is_newest = time == entry.device.newest_reading_time
        if (is_timely and is_newest) if entry.is_history else (is_timely or is_newest):
            return True
    return False


def _commit(
    lease: leases.Lease, entries: list[Backlog], scored: list[Scored], on_scored: OnScored
) -> None:
    with transaction.atomic():
        states = lease.lock_devices_still_held({entry.device_id for entry in entries})
        shown_times = dict(states.values_list("pk", "time"))
        scored = [item for item in scored if item.device_id in shown_times]
        bulk.delete(Assessment, [(item.device_id, item.time) for item in scored])
        bulk.insert(
            Assessment,
            [*STORED_COLUMNS, "device_id"],
            ((*_stored(item), item.device_id) for item in scored),
        )
        newest = {item.device_id: item for item in scored}
        _show(item for pk, item in newest.items() if item.time >= (shown_times[pk] or item.time))
        on_scored(scored)
        Backlog.objects.filter(
            pk__in=[e.pk for e in entries if e.device_id in shown_times]
        ).delete()
        leases.release(set(shown_times))


def _show(newest: Iterable[Scored]) -> None:
    now = bulk.stored_time(timezone.now())
    rows = [(*_stored(item), now, item.device_id) for item in newest]
    bulk.update(DeviceState, [*STORED_COLUMNS, "scored_at"], rows)


def _stored(item: Scored) -> tuple[object, ...]:
    band, *rest = item.verdict
    return band.value, *rest, item.served.version_id, bulk.stored_time(item.time)
