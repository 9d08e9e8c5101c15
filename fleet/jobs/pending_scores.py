"""Marks readings as waiting to be scored."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import groupby
from operator import itemgetter
from typing import cast

from django.db import transaction
from django.utils import timezone

from fleet.db import bulk
from fleet.jobs.wake_workers import Task, wake
from fleet.models import MachineType, PendingScore

READINGS_PER_ENTRY = 500  # The least that a worker can take on under one lease.
FRESH_FOR = timedelta(hours=1)
URGENCY = ("is_history", "is_backfill", "size")  # The order of scoring.


def mark_unscored(keys: Iterable[bulk.Key], *, is_history: bool) -> None:
    """Note the readings with these keys, which must come sorted by device and time."""
    now = timezone.now()
    received_at, fresh_from = bulk.stored_time(now), bulk.to_microseconds(now - FRESH_FOR)
    entries = []
    for device_id, group in groupby(keys, itemgetter(0)):
        times = [bulk.to_microseconds(time) for _, time in group]
        for start in range(0, len(times), READINGS_PER_ENTRY):
            batch = times[start : start + READINGS_PER_ENTRY]
            urgency = is_history, batch[-1] < fresh_from, len(batch)
            entries.append((device_id, bulk.to_json(batch), received_at, *urgency))
    if entries:
        bulk.insert(PendingScore, ["device_id", "times", "received_at", *URGENCY], entries)


def mark_newest_unscored(machine_type: MachineType) -> None:
    """Have each device judged afresh, because its type or its model has changed."""
    devices = machine_type.devices.exclude(newest_reading_time=None).order_by("pk")
    with transaction.atomic():
        for is_history in False, True:
            alike = devices.filter(gateway_seen_at__isnull=is_history)
            keys = cast(Iterable[bulk.Key], alike.values_list("pk", "newest_reading_time"))
            mark_unscored(keys, is_history=is_history)
        wake(Task.READINGS)
