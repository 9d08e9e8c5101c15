"""Days and times as the plant counts them, in its own time zone."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django.db.models import FloatField, Func
from django.utils import timezone
from django.utils.formats import date_format


class EpochDays(Func):
    """A time as days since 1970. To subtract times themselves, SQLite would call into Python."""

    template = "(date_part('epoch', %(expressions)s) / 86400)"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(
            compiler, connection, template="(julianday(%(expressions)s) - 2440587.5)"
        )


def midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time.min))


def week_of(day: date) -> list[date]:
    return [day + timedelta(days=n - day.weekday()) for n in range(7)]


def clock(moment: datetime) -> str:
    """A time as the pages write it."""
    return date_format(timezone.localtime(moment), "DATETIME_FORMAT")
