"""Takes back what a step of an import did to readings."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import OuterRef, Subquery
from msgspec import Struct

from fleet import bulk
from fleet.backlog import mark_unscored
from fleet.doorbell import Bell, ring
from fleet.ingest import contents
from fleet.ingest.contents import Content
from fleet.ingest.store import Changes
from fleet.models import Device, Reading


class Journal(Struct):
    # A device's id, a time, and the content before and after.
    changes: list[tuple[int, datetime, Content | None, Content]]
    new_device_ids: list[int]


@dataclass(frozen=True)
class Reverted:
    removed: list[bulk.Key]
    restored: int
    kept: int  # Changed again since the import, by someone who knew better.


def journal_of(changes: Changes) -> Journal:
    entries = [(*key, changes.before.get(key), new) for key, new in changes.after.items()]
    return Journal(entries, changes.new_device_ids)


def revert(journal: Journal) -> Reverted:
    """Call this in a transaction, and for the steps of an import in reverse order."""
    devices = Device.objects.filter(pk__in=bulk.among({entry[0] for entry in journal.changes}))
    list(devices.select_for_update(no_key=True).order_by("name").values_list("pk"))
    present = contents.load([entry[:2] for entry in journal.changes])
    untouched, earlier = {}, {}
    for device_id, time, before, after in journal.changes:
        if present.get(key := (device_id, time)) == after:
            untouched[key] = after
            if before:
                earlier[key] = before
    restored = contents.replace(untouched, earlier)

    newest = Reading.objects.filter(device=OuterRef("pk")).order_by("-time").values("time")[:1]
    devices.update(newest_reading_time=Subquery(newest))
    shown = devices.exclude(newest_reading_time=None).values_list("pk", "newest_reading_time")
    mark_unscored(sorted({*restored, *shown}), is_history=True)  # type: ignore[arg-type]
    ring(Bell.READINGS)
    removed = list(untouched.keys() - earlier.keys())
    return Reverted(removed, len(restored), len(present) - len(untouched))
