"""Role checks for pages. Middleware has already made sure that somebody is signed in."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django_htmx.middleware import HtmxDetails

from fleet.models import User
from fleet.models.roles import Ability
from fleet.models.visibility import M

P = ParamSpec("P")


class PageRequest(HttpRequest):
    user: User
    htmx: HtmxDetails


View = Callable[Concatenate[PageRequest, P], HttpResponseBase]


def requires(ability: Ability) -> Callable[[View[P]], View[P]]:
    def decorate(view: View[P]) -> View[P]:
        @wraps(view)
        def guarded(request: PageRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponseBase:
            if ability not in request.user.abilities:
                raise PermissionDenied
            return view(request, *args, **kwargs)

        return guarded

    return decorate


def visible_or_404(request: PageRequest, rows: QuerySet[M] | type[M], **lookups: object) -> M:
    queryset: Any = rows if isinstance(rows, QuerySet) else rows._default_manager
    return get_object_or_404(queryset.visible_to(request.user.actor), **lookups)
