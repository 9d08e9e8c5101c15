"""Days as the plant counts them, in its own time zone."""

from datetime import date, datetime, time, timedelta

from django.utils import timezone


def midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time.min))


def week_of(day: date) -> list[date]:
    return [day + timedelta(days=n - day.weekday()) for n in range(7)]
