"""Days and times as the plant counts them, in its own time zone."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.utils import timezone
from django.utils.formats import date_format


def midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time.min))


def week_of(day: date) -> list[date]:
    return [day + timedelta(days=n - day.weekday()) for n in range(7)]


def clock(moment: datetime, zone: str = "") -> str:
    """A time as the pages write it. A site's own zone is named, as the reader may be elsewhere."""
    local = timezone.localtime(moment, ZoneInfo(zone) if zone else None)
    text = date_format(local, "DATETIME_FORMAT")
    return f"{text} {local.tzname()}" if zone else text
