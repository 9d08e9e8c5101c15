"""The job that imports an upload. A worker that takes it over goes on where the last stopped."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from django.db import transaction

from fleet.ingest.formats.rejected_rows import HEADERS, written
from fleet.ingest.imports import retry
from fleet.ingest.imports.importer import NOTHING_USABLE, Counts, Step
from fleet.ingest.storage import journal
from fleet.jobs import runner
from fleet.jobs.progress import Progress
from fleet.jobs.runner import Done
from fleet.models import Actor, Import, ImportStep, Job
from fleet.validation.errors import ConflictError, InputError
from fleet.views.file_options import in_page_terms
from forgewatch_site.transfer import drafts
from scoring.training.training_job import TRAINING

KIND = "import"
MAX_SKIPS_NAMED = 100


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
    try:
        return _run(job, progress)
    except InputError as error:
        raise type(error)(in_page_terms(str(error))) from None


def _run(job: Job, progress: Progress) -> Done:
    upload = Import.objects.get(job=job)
    importer = drafts.importer_of(upload)
    progress(0, "Looking through the file")
    if upload.parts.exists() or not upload.steps.exists():  # Else an earlier attempt read it all.
        with drafts.opened(upload) as file:
            layout = importer.survey(file, file.options)
            if not upload.steps.exists():
                upload.headers = retry.headers(layout)
                upload.remarks = [*importer.warnings, *importer.remarks(layout)]
                upload.save(update_fields=["headers", "remarks"])
            counts = counts_of(upload)

            def record(step: Step) -> None:
                nonlocal counts
                if notes := step.skip_notes[: max(0, MAX_SKIPS_NAMED - counts.skipped)]:
                    upload.remarks += notes
                    upload.save(update_fields=["remarks"])
                counts += step.counts
                done = counts.usable + counts.rejected
                progress(done / max(layout.rows, 1), f"{done:,} of {layout.rows:,} rows done")
                rejected = journal.packed(list(retry.rows(step, layout)))
                stored = ImportStep(
                    upload=upload, number=step.number, counts=asdict(step.counts), rejected=rejected
                )
                journal.save(stored, upload.kind, step.journal())

            for _ in importer.steps(file, layout, resume_at=upload.steps.count(), record=record):
                pass
    counts = counts_of(upload)
    if not counts.usable:
        why = next((f"{place}: {reason}" for place, reason in faults(upload)), "")
        raise InputError(f"{NOTHING_USABLE} {why[:1].upper()}{why[1:]}".strip())
    upload.parts.all().delete()
    result = asdict(counts)
    if job.parameters["train"]:
        result["training"] = runner.request(TRAINING, upload.machine_type, job.requested_by).pk
    return Done(str(counts), result, upload.get_absolute_url())


def counts_of(upload: Import) -> Counts:
    return sum((Counts(**c) for c in upload.steps.values_list("counts", flat=True)), Counts())


def rejected_file(upload: Import) -> tuple[list[str], Iterator[list[object]]]:
    """The headers and rows to download: the file's own columns, and then `HEADERS`."""
    headers, missing = upload.headers, []
    if headers[-len(HEADERS) :] != list(HEADERS):  # Version 0.1.0 kept no options with the rows.
        options = replace(drafts.options_of(upload), start=None, encoding=None, sheet=None)
        headers, missing = [*headers, *HEADERS], [written(options)]
    steps = upload.steps.order_by("number").values_list("rejected", flat=True).iterator(10)
    rows = ([*row, *missing] for packed in steps for row in journal.unpacked(packed))
    return headers, ([*cells, in_page_terms(why), read_with] for *cells, why, read_with in rows)


def faults(upload: Import) -> Iterator[tuple[object, object]]:
    """Where each row stood that was rejected or lost a value, and why."""
    return ((place, why) for *_, place, why, _ in rejected_file(upload)[1])
