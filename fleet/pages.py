"""Serves a page, or its live part alone, from one URL."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers

from fleet.access.pages import PageRequest


def render_live(
    request: PageRequest, page: str, fragment: str, context: dict[str, Any]
) -> HttpResponse:
    wants_fragment = request.htmx and not request.htmx.history_restore_request
    response = render(request, fragment if wants_fragment else page, context)
    add_never_cache_headers(response)  # The back button must show neither a fragment nor old news.
    return response
