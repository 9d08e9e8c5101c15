from collections.abc import Callable
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django_htmx.http import HttpResponseClientRedirect


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    """Closes every view that does not opt out, and keeps the sign-in form out of fragments."""

    def handle_no_permission(  # type: ignore[override]
        self, request: HttpRequest, view_func: Callable[..., HttpResponseBase]
    ) -> HttpResponseBase:
        if page := request.headers.get("HX-Current-URL"):
            path = urlsplit(page)._replace(scheme="", netloc="").geturl()
            return HttpResponseClientRedirect(redirect_to_login(path).url)
        return super().handle_no_permission(request, view_func)
