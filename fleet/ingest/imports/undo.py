"""Takes back what a step of an import did to readings."""

from datetime import datetime

from msgspec import Struct

from fleet.db import bulk
from fleet.ingest.imports.importer import Undone
from fleet.ingest.storage import contents
from fleet.ingest.storage.contents import Content
from fleet.ingest.storage.readings import Changes
from fleet.jobs.pending_scores import mark_unscored
from fleet.jobs.wake_workers import Task, wake
from fleet.models import Device, PendingScore


class Journal(Struct):
    # A device's id, a time, and the content before and after.
    changes: list[tuple[int, datetime, Content | None, Content]]
    new_device_ids: list[int]

    @property
    def device_ids(self) -> set[int]:
        return {change[0] for change in self.changes}


def journal_of(changes: Changes) -> Journal:
    entries = [(*key, changes.before.get(key), new) for key, new in changes.after.items()]
    return Journal(entries, changes.new_device_ids)


def revert(journal: Journal) -> tuple[Undone, list[bulk.Key]]:
    """Call this in a transaction, last step first. Also gives the readings that are gone."""
    devices = Device.objects.filter(pk__in=bulk.among(journal.device_ids))
    list(devices.locked().values_list("pk"))
    present = contents.load([entry[:2] for entry in journal.changes])
    untouched, earlier = {}, {}
    for device_id, time, before, after in journal.changes:
        if present.get(key := (device_id, time)) == after:
            untouched[key] = after
            if before:
                earlier[key] = before
    restored = contents.replace(untouched, earlier)

    gone = untouched.keys() - earlier.keys()
    _prune_pending(journal.device_ids, gone)
    contents.note_extent(journal.device_ids)
    shown = devices.exclude(newest_reading_time=None).values_list("pk", "newest_reading_time")
    mark_unscored(sorted({*restored, *shown}), is_history=True)  # type: ignore[arg-type]
    wake(Task.READINGS)
    return Undone(len(untouched), len(present) - len(untouched)), list(gone)


def _prune_pending(device_ids: set[int], gone: set[bulk.Key]) -> None:
    waiting = PendingScore.objects.filter(device__in=bulk.among(device_ids))
    counted = {(device_id, bulk.to_microseconds(time)) for device_id, time in gone}
    empty = {e.pk for e in waiting.iterator() if all((e.device_id, t) in counted for t in e.times)}
    PendingScore.objects.filter(pk__in=bulk.among(empty)).delete()
