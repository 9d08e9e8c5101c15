"""Serves a page, its live part alone, or its rows as CSV, from one URL."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.cache import add_never_cache_headers

from fleet.access.pages import PageRequest
from fleet.spreadsheet import write_csv


def render_live(
    request: PageRequest, page: str, fragment: str, context: dict[str, Any]
) -> HttpResponse:
    wants_fragment = request.htmx and not request.htmx.history_restore_request
    response = render(request, fragment if wants_fragment else page, context)
    add_never_cache_headers(response)  # The back button must show neither a fragment nor old news.
    return response


def wants_csv(request: PageRequest) -> bool:
    return request.GET.get("format") == "csv"


def csv_download(name: str, columns: Mapping[str, str], rows: Iterable[object]) -> HttpResponse:
    """`columns` gives each heading's attribute of a row, which may be dotted."""
    response = HttpResponse(content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = f'attachment; filename="{name}.csv"'
    cells = ([_cell(row, path) for path in columns.values()] for row in rows)
    write_csv(response, list(columns), cells)
    return response


def _cell(row: Any, path: str) -> object:
    for name in path.split("."):
        row = row.get(name) if isinstance(row, dict) else getattr(row, name, None)
    return timezone.localtime(row) if isinstance(row, datetime) else row
