"""Runs jobs under a lease, so that one whose worker dies is taken up again.

A job may therefore run more than once, and its handler must bear that.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from fleet.jobs.leases import LEASE_TIME, renewing
from fleet.jobs.progress import Progress
from fleet.jobs.wake_workers import Task, wake
from fleet.models import Actor, Job, MachineType
from fleet.validation.errors import ConflictError, InputError

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 3  # A job that keeps killing its worker must not do so for ever.


@dataclass(frozen=True)
class Done:
    message: str
    result: dict[str, Any] = field(default_factory=dict)
    result_path: str = ""


# Its Progress raises once the job is no longer this run's.
Handler = Callable[[Job, Progress], Done]

_handlers: dict[str, Handler] = {}


def register(kind: str, handler: Handler) -> None:
    """Name a kind of job, from an app's `tasks` module."""
    _handlers[kind] = handler


def request(
    kind: str, machine_type: MachineType | None, actor: Actor | None = None, **parameters: object
) -> Job:
    """Have a worker do a job. Asking again while the same one waits adds nothing."""
    same = {"kind": kind, "machine_type": machine_type, "parameters": parameters}
    waiting = Job.objects.filter(state=Job.State.WAITING, **same).first()
    job = waiting or Job.objects.create(requested_by=actor, **same)
    wake(Task.JOBS)
    return job


def run_here(
    kind: str, machine_type: MachineType | None, report: Callable[[str], None], **parameters: object
) -> Done:
    """Do a job in this process."""
    job = Job.objects.create(
        kind=kind,
        machine_type=machine_type,
        parameters=parameters,
        state=Job.State.RUNNING,
        attempts=1,
        leased_until=timezone.now() + LEASE_TIME,
    )
    return _run(job, report)


def cancel(job: Job, actor: Actor) -> None:
    """A running job stops at its next step."""
    unfinished = Job.objects.filter(pk=job.pk, state__in=Job.UNFINISHED)
    changed = unfinished.update(state=Job.State.CANCELLED, message=f"Cancelled by {actor}.")
    job.refresh_from_db()
    if not changed:
        raise ConflictError(f"This job has already ended: it is {job.state}.")


def run_waiting() -> None:
    while job := _claim():
        with suppress(InputError):  # The job itself shows the message.
            _run(job, logger.info)


def _claim() -> Job | None:
    now = timezone.now()
    abandoned = Q(state=Job.State.RUNNING, leased_until__lt=now)
    due = Job.objects.filter(Q(state=Job.State.WAITING) | abandoned).order_by("pk")
    if not due.exists():  # Most sweeps find nothing, and need no write lock for that.
        return None
    with transaction.atomic():
        due.filter(attempts__gte=MAX_ATTEMPTS).update(
            state=Job.State.FAILED, message=f"Its worker died {MAX_ATTEMPTS} times."
        )
        if job := due.select_for_update(skip_locked=True).first():
            job.state, job.leased_until = Job.State.RUNNING, now + LEASE_TIME
            job.attempts += 1
            job.save()
    return job


def _run(job: Job, report: Callable[[str], None]) -> Done:
    autodiscover_modules("tasks")
    mine = Job.objects.filter(pk=job.pk, state=Job.State.RUNNING, attempts=job.attempts)

    def progress(share: float, step: str) -> None:
        if not mine.update(progress=share, message=step):
            raise ConflictError("The job was cancelled, or another worker took it over.")
        report(step)

    try:
        with renewing(mine):
            done = _handlers[job.kind](job, progress)
    except BaseException as error:
        mine.update(state=Job.State.FAILED, message=str(error) or type(error).__name__)
        raise
    path = done.result_path.removeprefix(settings.URL_PREFIX)
    mine.update(state=Job.State.DONE, progress=1, **vars(done) | {"result_path": path})
    return done
