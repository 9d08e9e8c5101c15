"""Role checks for pages. Middleware has already made sure that somebody is signed in."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django_htmx.middleware import HtmxDetails

from fleet.models import User
from fleet.models.roles import Ability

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
