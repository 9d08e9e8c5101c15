"""The embedded broker: kombu's SQLAlchemy transport on a SQLite file of its own."""

from typing import Any

from django.conf import settings
from filelock import FileLock
from kombu.transport import sqlalchemy
from sqlalchemy import Engine, event


class Channel(sqlalchemy.Channel):
    def _open(self) -> Any:
        # Processes that start together would race to create the tables.
        with FileLock(settings.HOME / "broker.lock"):
            return super()._open()

    def _engine_from_config(self) -> Engine:
        engine: Engine = super()._engine_from_config()
        event.listen(engine, "connect", _favour_speed)
        return engine

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        message = super()._get(queue)
        # kombu only hides a message once it is taken, so the file would grow for ever.
        self.session.query(self.message_cls).filter_by(visible=False).delete()
        self.session.commit()
        return message


class Transport(sqlalchemy.Transport):
    Channel = Channel
    polling_interval = 0.1  # As a transport option, this would reach SQLAlchemy and crash it.


def _favour_speed(connection: Any, _record: object) -> None:
    """A power cut may lose the last messages; the sweep makes up for them."""
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")
