"""Tells a worker that the database holds work for it."""

import logging
from enum import StrEnum

from celery import current_app
from django.db import transaction

logger = logging.getLogger(__name__)


class Bell(StrEnum):
    """Task names. The scheduler rings each one too, so a lost ring only costs a few seconds."""

    READINGS = "score_backlog"
    JOBS = "run_jobs"
    WATCH = "watch_alerts"
    NOTIFICATIONS = "send_notifications"


def ring(bell: Bell) -> None:
    """Ring once the current transaction has committed."""
    transaction.on_commit(lambda: _send(bell))


def _send(bell: Bell) -> None:
    try:
        current_app.send_task(bell.value, expires=30, retry=False, ignore_result=True)
    except Exception as error:  # Whatever ails the broker, the work is committed and will be swept.
        logger.warning("The broker is unreachable, so %s waits for the sweep: %s", bell, error)
