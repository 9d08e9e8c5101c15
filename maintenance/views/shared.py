"""What the maintenance pages have in common."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpResponse, QueryDict
from django.shortcuts import render

from fleet.access.pages import PageRequest
from fleet.errors import InputError
from fleet.pages import csv_download, wants_csv

ROWS_PER_PAGE = 50


def posted(request: PageRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def page_of(request: PageRequest, rows: Any) -> Page[Any]:
    return Paginator(rows, ROWS_PER_PAGE).get_page(request.GET.get("page"))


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


@contextmanager
def saying(request: PageRequest, success: str) -> Iterator[None]:
    """Tell the person that it worked, or why a rule refused."""
    try:
        yield
    except InputError as error:
        messages.warning(request, str(error))
    else:
        messages.success(request, success)
