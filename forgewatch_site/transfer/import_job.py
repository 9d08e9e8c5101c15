"""The job that imports an upload. A worker that takes it over goes on where the last stopped."""

import zlib
from collections.abc import Iterator
from dataclasses import asdict

import msgspec
from django.db import transaction

from fleet.ingest.imports.importer import Counts, Step
from fleet.jobs import runner
from fleet.jobs.progress import Progress
from fleet.jobs.runner import Done
from fleet.models import Actor, Import, Job
from fleet.validation.errors import ConflictError, InputError
from forgewatch_site.transfer import drafts
from scoring.training.training_job import TRAINING

KIND = "import"


def is_draft(upload: Import) -> bool:
    """Also after an attempt that stored nothing, so that its settings can be corrected."""
    if upload.job is None:
        return True
    has_stopped = upload.job.state in {Job.State.FAILED, Job.State.CANCELLED}
    return has_stopped and not counts_of(upload).usable


@transaction.atomic
def start(upload: Import, actor: Actor, *, train: bool) -> None:
    if not is_draft(Import.objects.select_for_update().get(pk=upload.pk)):
        raise ConflictError("This file is being imported already.")
    upload.steps.all().delete()
    upload.job = runner.request(KIND, upload.machine_type, actor, upload=upload.pk, train=train)
    upload.save()


def run(job: Job, progress: Progress) -> Done:
    upload = Import.objects.get(job=job)
    importer = drafts.importer_of(upload)
    progress(0, "Looking through the file")
    if upload.parts.exists() or not upload.steps.exists():  # Else an earlier attempt read it all.
        with drafts.opened(upload) as file:
            layout = importer.survey(file, file.options)
            upload.headers, upload.remarks = layout.headers, importer.remarks(layout)
            upload.save(update_fields=["headers", "remarks"])
            counts = counts_of(upload)

            def record(step: Step) -> None:
                nonlocal counts
                counts += step.counts
                done = counts.usable + counts.rejected
                progress(done / max(layout.rows, 1), f"{done:,} of {layout.rows:,} rows done")
                upload.steps.create(
                    number=step.number,
                    counts=asdict(step.counts),
                    rejected=_packed(list(step.rejected_rows(layout.headers))),
                    journal=_packed(step.journal()),
                )

            for _ in importer.steps(file, layout, resume_at=upload.steps.count(), record=record):
                pass
    counts = counts_of(upload)
    if not counts.usable:
        raise InputError("The file has no usable row, so nothing was stored.")
    upload.parts.all().delete()
    result = asdict(counts)
    if job.parameters["train"]:
        result["training"] = runner.request(TRAINING, upload.machine_type, job.requested_by).pk
    return Done(str(counts), result, upload.get_absolute_url())


def counts_of(upload: Import) -> Counts:
    return sum((Counts(**c) for c in upload.steps.values_list("counts", flat=True)), Counts())


def rejected_rows(upload: Import) -> Iterator[list[object]]:
    steps = upload.steps.order_by("number").values_list("rejected", flat=True)
    for packed in steps.iterator(10):
        yield from msgspec.msgpack.decode(zlib.decompress(packed))


def _packed(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), 1)
