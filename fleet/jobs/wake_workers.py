"""Tells a worker that the database holds work for it."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import StrEnum

from celery import current_app
from django.db import transaction

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 0.1  # Between two messages. All the calls for a task meanwhile become one.


class Task(StrEnum):
    """Task names. The scheduler sends each one too, so a lost message only costs a few seconds."""

    READINGS = "score_pending"
    JOBS = "run_jobs"
    WATCH = "watch_alerts"
    NOTIFICATIONS = "send_notifications"


_sender = ThreadPoolExecutor(1, "wake-workers")  # Python lets it finish before the process ends.
_unsent: set[Task] = set()


def wake(task: Task) -> None:
    """Send the task once this transaction has committed. Nobody waits for the broker."""
    transaction.on_commit(lambda: _send_soon(task))


def _send_soon(task: Task) -> None:
    if task not in _unsent:
        _unsent.add(task)
        with suppress(RuntimeError):  # The process is ending, and the sweep will do.
            _sender.submit(_send, task)


def _send(task: Task) -> None:
    _unsent.discard(task)  # First, so that work committed from now on gets a message of its own.
    try:
        current_app.send_task(task.value, expires=30, retry=False, ignore_result=True)
    except Exception as error:  # Whatever ails the broker, the work is committed and will be swept.
        logger.warning("The broker is unreachable, so %s waits for the sweep: %s", task, error)
    time.sleep(PAUSE_SECONDS)
