from celery import shared_task

from fleet import jobs
from fleet.doorbell import Bell


@shared_task(name=Bell.JOBS.value)
def run_jobs() -> None:
    jobs.run_waiting()
