"""Reads PostgreSQL's times quickly. Django's own loader takes most of the time of a long query."""

from datetime import UTC, datetime

from psycopg.abc import Buffer
from psycopg.adapt import Loader


class TimeLoader(Loader):
    timezone = UTC  # Django keeps a loader that has its connection's zone.

    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(str(data, "ascii"))
