"""Filters that pages and REST share, so that a URL's query means the same in both."""

from typing import Any

import django_filters
from django import forms
from django.db.models import QuerySet

from fleet.models import Area
from fleet.validation.limits import MAX_NAME_LENGTH
from fleet.views.filters import NOBODY, ActorFilter, DeviceNameFilter, PlaceFilter
from maintenance.models import Action, Alert, WorkOrder
from maintenance.models.planning import validate_year


class DeviceFilter(django_filters.FilterSet):  # type: ignore[misc]
    device = DeviceNameFilter()
    site = PlaceFilter("device__site")
    line = PlaceFilter("device__line")


class AlertFilter(DeviceFilter):
    owner = ActorFilter(help_text=f"A name, or `{NOBODY}`.")

    class Meta:
        model = Alert
        fields = ["kind", "band", "state"]


class ActionFilter(DeviceFilter):
    class Meta:
        model = Action
        fields = ["kind", "finding"]


class WorkFilter(DeviceFilter):
    assignee = django_filters.CharFilter(method="by_assignee", help_text=f"A name, or `{NOBODY}`.")
    due_from = django_filters.DateFilter("due", "gte")
    due_until = django_filters.DateFilter("due", "lte")

    class Meta:
        model = WorkOrder
        fields = ["kind", "state"]

    def by_assignee(self, rows: QuerySet[Any], field: str, name: str) -> QuerySet[Any]:
        return rows.filter(assigned_to__name=None if name == NOBODY else name)


class Scope(forms.Form):
    """The part of the plant, and the days, that a report is about."""

    site = forms.CharField(required=False, max_length=MAX_NAME_LENGTH)
    line = forms.CharField(required=False, max_length=MAX_NAME_LENGTH)
    start = forms.DateField(required=False, validators=[validate_year])
    end = forms.DateField(required=False, validators=[validate_year])

    def clean(self) -> None:
        start, end = self.cleaned_data.get("start"), self.cleaned_data.get("end")
        if start and end and end < start:
            self.add_error("end", "The end is before the start.")

    def given(self, name: str) -> Any:
        self.is_valid()
        return self.cleaned_data.get(name)

    @property
    def area(self) -> Area:
        return Area(self.given("site") or "", self.given("line") or "")
