"""What the maintenance pages have in common."""

from collections.abc import Callable, Mapping
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from fleet.access.pages import PageRequest
from fleet.validation.errors import InputError
from fleet.views.responses import csv_download, page_of, wants_csv


def list_page(
    request: PageRequest, name: str, rows: QuerySet[Any], columns: Mapping[str, str], **context: Any
) -> HttpResponse:
    if wants_csv(request):
        return csv_download(name, columns, rows.iterator())
    return render(request, f"maintenance/{name}.html", {"page": page_of(request, rows), **context})


def form_page(
    request: PageRequest,
    form: forms.BaseForm,
    save: Callable[..., HttpResponse],
    template: str = "maintenance/form.html",
    **context: Any,
) -> HttpResponse:
    """Pass a valid form's data to `save`. If a rule refuses, the form says why and keeps all."""
    if form.is_valid():
        try:
            return save(**form.cleaned_data)
        except InputError as error:
            form.add_error(None, str(error))
    for field in form.fields.values():
        field.label_suffix = ""
    return render(request, template, {"form": form, **context})
