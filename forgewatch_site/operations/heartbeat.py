"""Knows which workers are at work."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.db import Error
from django.db.models.functions import Now
from django.utils import timezone

from fleet.models import Job
from forgewatch_site.models import Heartbeat
from scoring.models import DeviceState

PERIOD = timedelta(seconds=10)
TIMEOUTS = {
    "scoring": timedelta(minutes=1),
    "alerting": timedelta(minutes=1),
    "training": timedelta(minutes=10),  # Learning baselines holds no lease, and can take a while.
}

_written: dict[str, datetime] = {}


def beat(queue: str) -> None:
    """Call this as often as you like: it writes once a period."""
    now = timezone.now()
    if queue in TIMEOUTS and (queue not in _written or now - _written[queue] >= PERIOD):
        with suppress(Error):  # The tasks themselves report a database that is down.
            Heartbeat.objects.update_or_create(
                {"time": timezone.now, "database_time": Now()}, queue=queue
            )
            _written[queue] = now


def absent_workers() -> list[str]:
    now, heard = timezone.now(), dict(Heartbeat.objects.values_list("queue", "time"))
    return [
        queue
        for queue, timeout in TIMEOUTS.items()
        if (queue not in heard or now - heard[queue] > timeout) and not _is_busy(queue, now)
    ]


def _is_busy(queue: str, now: datetime) -> bool:
    """One long task leaves no heartbeats, but it does hold leases."""
    if queue == "scoring":
        leased = DeviceState.objects.filter(leased_until__gt=now)
        return (leased | DeviceState.objects.filter(scored_at__gt=now - PERIOD)).exists()
    running = Job.objects.filter(state=Job.State.RUNNING, leased_until__gt=now)
    return queue == "training" and running.exists()
