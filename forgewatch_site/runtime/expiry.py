"""Discards a message that has waited too long, by the broker's clock.

Celery would compare the sender's clock with the worker's. On hosts that differ by more than a
message's few seconds, it would discard them all.
"""

import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from cachetools.func import ttl_cache
from celery import Task, current_app, signals
from django.conf import settings

HEADER = "expires_by_broker"


class ExpiringTask(Task):  # type: ignore[type-arg]
    def __call__(self, *args: Any, **options: Any) -> Any:
        deadline = self.request.get(HEADER)
        with suppress(Exception):  # Without the broker's time, better to run it once too often.
            if deadline and broker_time() > deadline:
                return None
        return self.run(*args, **options)


@signals.before_task_publish.connect
def _restate_expiry(headers: dict[str, Any], **_: object) -> None:
    if expires := headers.get("expires"):
        left = datetime.fromisoformat(expires) - current_app.now()
        headers["expires"] = None
        with suppress(Exception):  # If the broker is down, the sending itself says so.
            headers[HEADER] = broker_time() + left.total_seconds()


def broker_time() -> float:
    """Seconds since 1970. The embedded broker serves one host, whose clock will do."""
    return _redis_offset() + time.monotonic() if settings.REDIS_URL else time.time()


@ttl_cache(ttl=10)
def _redis_offset() -> float:
    with current_app.connection_for_write() as connection:
        channel: Any = connection.default_channel
        seconds, microseconds = channel.client.time()
        return seconds + microseconds / 1e6 - time.monotonic()
