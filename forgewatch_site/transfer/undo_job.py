"""The job that takes an import back. What was changed since stays as it is."""

import zlib
from typing import TypeVar

import msgspec
from django.db import transaction

from fleet.db import bulk, timeseries_sql
from fleet.ingest.imports import devices, undo
from fleet.ingest.imports.importer import Undone
from fleet.jobs import runner
from fleet.jobs.progress import Progress
from fleet.jobs.runner import Done
from fleet.models import Actor, Device, Import, ImportStep, Job
from fleet.validation.errors import ConflictError
from forgewatch_site.transfer.import_job import is_draft
from maintenance.alerts import triage
from maintenance.models import Alert
from maintenance.work import importer
from scoring.models import Assessment, DeviceState, Rollup

KIND = "undo_import"
T = TypeVar("T")


def can_undo(upload: Import) -> bool:
    return not (upload.is_busy or upload.is_undone or is_draft(upload))


@transaction.atomic
def start(upload: Import, actor: Actor) -> None:
    upload = Import.objects.select_for_update().get(pk=upload.pk)
    if not can_undo(upload):
        raise ConflictError("There is nothing to undo now.")
    upload.undo_job = runner.request(KIND, upload.machine_type, actor, upload=upload.pk)
    upload.save(update_fields=["undo_job"])


def run(job: Job, progress: Progress) -> Done:
    upload = Import.objects.get(undo_job=job)
    steps = list(upload.steps.exclude(journal=None).order_by("-number").values_list("pk"))
    taken_back = kept = removed = 0
    for done, (pk,) in enumerate(steps):
        with transaction.atomic():
            progress(done / len(steps), "Taking the import back")
            step = ImportStep.objects.get(pk=pk)
            undone, new_device_ids = _undo(upload, step, job.requested_by)
            removed += _remove_if_unused(new_device_ids)
            ImportStep.objects.filter(pk=pk).update(journal=None)
        taken_back, kept = taken_back + undone.taken_back, kept + undone.kept
    upload.parts.all().delete()
    message = f"Rows taken back: {taken_back:,}. Machines removed: {removed:,}."
    if kept:
        message += f" Rows that stay, because they were changed after the import: {kept:,}."
    return Done(message, {}, upload.get_absolute_url())


def _undo(upload: Import, step: ImportStep, actor: Actor | None) -> tuple[Undone, list[int]]:
    def journal(kind: type[T]) -> T:
        return msgspec.msgpack.decode(zlib.decompress(step.journal or b""), type=kind)

    if upload.kind == Import.Kind.DEVICES:
        listed = journal(devices.Journal)
        return devices.revert(listed), listed.new_device_ids
    if upload.kind == Import.Kind.ACTIONS:
        logged = journal(importer.Journal)
        return importer.revert(logged, actor), logged.new_device_ids
    stored = journal(undo.Journal)
    # This ends a scorer's lease too, so it cannot store verdicts on readings that are gone.
    DeviceState.objects.filter(pk__in=bulk.among(stored.device_ids)).delete()
    Rollup.objects.filter(device__in=bulk.among(stored.device_ids)).update(lines=None)
    undone, removed = undo.revert(stored)
    _forget_verdicts(removed, actor)
    return undone, stored.new_device_ids


def _forget_verdicts(keys: list[bulk.Key], actor: Actor | None) -> None:
    timeseries_sql.delete(Assessment, keys)
    gone = set(keys)
    alerts = Alert.objects.live().filter(device__in=bulk.among({pk for pk, _ in keys}))
    baseless = [
        alert.pk
        for alert in alerts.locked()
        if {(alert.device_id, alert.evidence_time), (alert.device_id, alert.last_seen)} <= gone
    ]
    triage.take_on_all(triage.resolve(actor, "The import of its readings was undone."), baseless)


def _remove_if_unused(device_ids: list[int]) -> int:
    unused = Device.objects.filter(
        pk__in=bulk.among(device_ids),
        newest_reading_time=None,
        actions=None,
        life_events=None,
        work_orders=None,
    )
    locked = Device.objects.filter(pk__in=bulk.among(device_ids)).order_by("name")
    list(locked.select_for_update().values_list("pk"))  # A gateway may be about to use one.
    return unused.delete()[1].get(Device._meta.label, 0)
