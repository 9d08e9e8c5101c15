"""Single sign-on: the way to the identity provider, and the way back."""

import logging
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from http import HTTPStatus

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache

from fleet.validation.errors import InputError
from forgewatch_site.accounts import outside_people
from forgewatch_site.accounts.sign_in import BACKEND

logger = logging.getLogger(__name__)

SESSION_LENGTH = timedelta(hours=12)  # Groups are only read at sign-in.
NEXT = "after_sign_on"

View = Callable[[HttpRequest], HttpResponse]


def _step(view: View) -> View:
    @never_cache
    @login_not_required
    @wraps(view)
    def explaining(request: HttpRequest) -> HttpResponse:
        if not settings.OIDC:
            raise Http404
        from forgewatch_site.accounts.provider import BadAnswerError, UnreachableError

        try:
            return view(request)
        except UnreachableError as error:
            logger.warning("The identity provider does not answer: %s", error)
            reason = "Your company’s sign-in does not answer. A forgewatch password still works."
            return _refuse(request, reason, HTTPStatus.BAD_GATEWAY)
        except BadAnswerError as error:
            logger.warning("The identity provider's answer is refused: %r", str(error))
            reason = "The sign-in was cancelled, is out of date or cannot be verified. Try again."
            return _refuse(request, reason)

    return explaining


@_step
def start(request: HttpRequest) -> HttpResponse:
    from forgewatch_site.accounts.provider import send_to_provider

    wanted = request.GET.get("next", "")
    is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    request.session[NEXT] = wanted if is_ours else settings.LOGIN_REDIRECT_URL
    return send_to_provider(request)


@_step
def finish(request: HttpRequest) -> HttpResponse:
    from forgewatch_site.accounts.provider import verified_claims

    claims = verified_claims(request)
    try:
        person = outside_people.admit(claims)
    except InputError as error:
        groups = outside_people.groups_in(claims)
        logger.warning("Single sign-on refused %r, whose groups are %r.", claims["sub"], groups)
        return _refuse(request, str(error))
    wanted = request.session.pop(NEXT, settings.LOGIN_REDIRECT_URL)
    login(request, person, BACKEND)
    request.session.set_expiry(SESSION_LENGTH)
    return redirect(wanted)


def _refuse(request: HttpRequest, reason: str, status: int = HTTPStatus.FORBIDDEN) -> HttpResponse:
    return render(request, "registration/refused.html", {"reason": reason}, status=status)
