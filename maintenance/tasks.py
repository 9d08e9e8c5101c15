import time

from celery import shared_task

from fleet.doorbell import Bell
from maintenance.notifications import outbox
from maintenance.raising import raise_alerts
from maintenance.watch.sweep import sweep
from scoring.worker import drain_backlog

STARTED = time.monotonic()
SETTLING_SECONDS = 60  # After forgewatch's own downtime, gateways and scoring need to catch up.


@shared_task(name=Bell.READINGS.value)
def score_backlog() -> None:
    drain_backlog(on_scored=raise_alerts)


@shared_task(name=Bell.WATCH.value)
def watch_alerts() -> None:
    sweep(has_settled=time.monotonic() - STARTED > SETTLING_SECONDS)


@shared_task(name=Bell.NOTIFICATIONS.value)
def send_notifications() -> None:
    outbox.send_waiting()
