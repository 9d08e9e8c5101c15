from celery import shared_task

from fleet.doorbell import Bell
from maintenance.raising import raise_alerts
from scoring.worker import drain_backlog


@shared_task(name=Bell.READINGS.value)
def score_backlog() -> None:
    drain_backlog(on_scored=raise_alerts)
