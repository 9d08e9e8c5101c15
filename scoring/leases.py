"""Shares the backlog among workers. One holds a device at a time, and only for a while."""

from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from fleet import bulk
from fleet.backlog import URGENCY
from fleet.models import Backlog, Device
from scoring.models import DeviceState

LEASE_TIME = timedelta(seconds=20)
READINGS_PER_LEASE = 10_000
ENTRIES_PER_LEASE = 900


@dataclass(frozen=True)
class Lease:
    id: UUID
    entries: list[Backlog]

    def lock_devices_still_held(self, device_ids: set[int]) -> QuerySet[DeviceState]:
        """A worker that overran its lease may have lost them to another."""
        states = DeviceState.objects.filter(pk__in=bulk.among(device_ids), lease=self.id)
        return states.select_for_update()


def claim() -> Lease | None:
    """Lease the most urgent part of the backlog, or give None if no part is free."""
    wanted = _most_urgent()
    if not wanted:
        return None
    lease_id, now = uuid4(), timezone.now()
    device_ids = bulk.among(set(wanted.values()))
    new = Device.objects.filter(pk__in=device_ids, state=None).order_by("pk")
    states = [DeviceState(device_id=pk) for pk in new.values_list("pk", flat=True)]
    with transaction.atomic():
        DeviceState.objects.bulk_create(states, ignore_conflicts=True)
        free = DeviceState.objects.filter(pk__in=device_ids).exclude(leased_until__gt=now)
        held = set(free.select_for_update(skip_locked=True).values_list("pk", flat=True))
        DeviceState.objects.filter(pk__in=bulk.among(held)).update(
            lease=lease_id, leased_until=now + LEASE_TIME
        )
        # Read again under the lease: another worker may just have finished some of them.
        still = Backlog.objects.filter(pk__in=bulk.among(wanted), device__state__lease=lease_id)
        entries = list(still.select_related("device"))
        release(held - {entry.device_id for entry in entries})
    return Lease(lease_id, entries)


def release(device_ids: set[int]) -> None:
    if device_ids:
        states = DeviceState.objects.filter(pk__in=bulk.among(device_ids))
        states.update(lease=None, leased_until=None)


def _most_urgent() -> dict[int, int]:
    """Device ids by entry id. Fresh readings go first and alone: no backfill delays them."""
    leased = DeviceState.objects.filter(leased_until__gt=timezone.now())
    waiting = Backlog.objects.exclude(device__in=leased.values("pk"))
    waiting = waiting.order_by(*URGENCY, "id")
    entries = list(waiting.values_list("pk", "device", *URGENCY, named=True)[:ENTRIES_PER_LEASE])
    wanted, readings = {}, 0
    for entry in entries:
        if readings >= READINGS_PER_LEASE or entry.is_backfill > entries[0].is_backfill:
            break
        wanted[entry.pk] = entry.device
        readings += entry.size
    return wanted
