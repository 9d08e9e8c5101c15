"""Scores the backlog and stores the assessments."""

import logging
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

import msgspec
from django.db import transaction
from django.utils import timezone

from fleet import bulk
from fleet.backlog import keys_of
from fleet.models import Backlog, MachineType, Reading
from scoring import leases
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
    is_news: dict[bulk.Key, bool] = {}
    for entry in entries:
        timely_since = entry.received_at - definition.late_after
        for key in keys_of(entry):
            is_timely, is_newest = (
                key[1] >= timely_since,
                key[1] == entry.device.newest_reading_time,
            )
            counts = (is_timely and is_newest) if entry.is_history else (is_timely or is_newest)
            is_news[key] = counts or is_news.get(key, False)

    stored = bulk.select(Reading, ["values"], list(is_news))
    keys = sorted(stored)
    values = [msgspec.json.decode(stored[key][0]) for key in keys]
    frame = readings_frame(definition, [k[0] for k in keys], [k[1] for k in keys], values)
    served = served_model(machine_type)
    verdicts = assess(definition, served.model, frame)
    return [
        Scored(*key, reading, verdict, served, is_news[key])
        for key, reading, verdict in zip(keys, values, verdicts, strict=True)
    ]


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
