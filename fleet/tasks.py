from celery import shared_task

from fleet.jobs import runner
from fleet.jobs.wake_workers import Task


@shared_task(name=Task.JOBS.value)
def run_jobs() -> None:
    runner.run_waiting()
