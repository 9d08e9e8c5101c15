"""Tells a worker that the database holds work for it."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import StrEnum

from celery import current_app
from django.db import transaction

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 0.1  # Between two messages. All the rings of a bell meanwhile become one.


class Bell(StrEnum):
    """Task names. The scheduler rings each one too, so a lost ring only costs a few seconds."""

    READINGS = "score_backlog"
    JOBS = "run_jobs"
    WATCH = "watch_alerts"
    NOTIFICATIONS = "send_notifications"


_ringer = ThreadPoolExecutor(1, "doorbell")  # Python lets it finish before the process ends.
_unsent: set[Bell] = set()


def ring(bell: Bell) -> None:
    """Ring once the current transaction has committed. The caller never waits for the broker."""
    transaction.on_commit(lambda: _send_soon(bell))


def _send_soon(bell: Bell) -> None:
    if bell not in _unsent:
        _unsent.add(bell)
        with suppress(RuntimeError):  # The process is ending, and the sweep will do.
            _ringer.submit(_send, bell)


def _send(bell: Bell) -> None:
    _unsent.discard(bell)  # First, so that work committed from now on gets a message of its own.
    try:
        current_app.send_task(bell.value, expires=30, retry=False, ignore_result=True)
    except Exception as error:  # Whatever ails the broker, the work is committed and will be swept.
        logger.warning("The broker is unreachable, so %s waits for the sweep: %s", bell, error)
    time.sleep(PAUSE_SECONDS)
