"""Keeps a lease alive for as long as its holder is."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Event, Thread
from typing import Any

from django.db import DatabaseError, connection
from django.db.models import QuerySet
from django.utils import timezone

LEASE_TIME = timedelta(seconds=20)


@contextmanager
def renewing(rows: QuerySet[Any]) -> Iterator[None]:
    """Moves their `leased_until` ahead until the block ends."""
    finished = Event()

    def renew() -> None:
        while not finished.wait(LEASE_TIME.total_seconds() / 4):
            with suppress(DatabaseError):  # The next round may get through.
                rows.update(leased_until=timezone.now() + LEASE_TIME)
            connection.close()

    Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
