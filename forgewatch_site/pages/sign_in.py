from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django_htmx.http import HttpResponseClientRedirect

UNSENT = "unsent-form"  # In the session, and the query that asks for it.
LONGEST_KEPT_FORM = 200_000  # bytes
SHOWN_FIELDS = {"note", "reason", "mode", "failure_mode", "source"}


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    """Closes every view that does not opt out. A form sent too late waits behind the sign-in."""

    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponseBase | None:
        is_asked = request.method == "GET" and UNSENT in request.GET
        if is_asked and request.user.is_authenticated:
            unsent = request.session.pop(UNSENT, None)
            return render(request, "unsent.html", unsent) if unsent else redirect("queue")
        return super().process_view(request, *view)

    def handle_no_permission(  # type: ignore[override]
        self, request: HttpRequest, view_func: Callable[..., HttpResponseBase]
    ) -> HttpResponseBase:
        is_form = request.method == "POST"
        if is_form:
            messages.warning(request, "You had been signed out, so that was not saved.")
        if page := request.headers.get("HX-Current-URL"):  # Keeps the sign-in out of fragments.
            return HttpResponseClientRedirect(redirect_to_login(_path_of(page)).url)
        if is_form:
            _keep(request)
            return redirect_to_login(f"{request.path}?{UNSENT}")
        return super().handle_no_permission(request, view_func)


def _keep(request: HttpRequest) -> None:
    """The session outlasts signing in. Passwords and files are not for it."""
    fields = [
        (name, value)
        for name, values in request.POST.lists()
        for value in values
        if name != "csrfmiddlewaretoken"
    ]
    is_private = request.FILES or any("password" in name for name, _ in fields)
    is_sign_out = request.resolver_match and request.resolver_match.url_name == "logout"
    if not (is_private or is_sign_out) and len(request.POST.urlencode()) <= LONGEST_KEPT_FORM:
        typed = [value for name, value in fields if name in SHOWN_FIELDS and value]
        request.session[UNSENT] = {"url": request.get_full_path(), "fields": fields, "typed": typed}


def _path_of(url: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="").geturl()
