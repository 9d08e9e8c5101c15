"""Filters by name, which pages and REST share."""

from typing import Any

import django_filters
from django.db.models import QuerySet

from fleet.models import Actor, Device
from fleet.models.places import place_key

NOBODY = "(nobody)"  # No username can have brackets.


class PlaceFilter(django_filters.CharFilter):  # type: ignore[misc]
    def filter(self, rows: QuerySet[Any], name: str) -> QuerySet[Any]:
        return rows.filter(**{f"{self.field_name}__key": place_key(name)}) if name else rows


class DeviceNameFilter(django_filters.CharFilter):  # type: ignore[misc]
    def filter(self, rows: QuerySet[Any], name: str) -> QuerySet[Any]:
        return rows.filter(device__in=Device.objects.called(name)) if name else rows


class ActorFilter(django_filters.CharFilter):  # type: ignore[misc]
    def filter(self, rows: QuerySet[Any], name: str) -> QuerySet[Any]:
        if name == NOBODY:
            return rows.filter(**{self.field_name: None})
        return (
            rows.filter(**{f"{self.field_name}__in": Actor.objects.called(name)}) if name else rows
        )
