"""Acts on each form once, however often a browser sends it.

Django masks the CSRF token afresh for every page that it renders. So the same person sending the
same fields, that token included, to the same URL is a repeat, and no form needs a key of its own.
"""

from datetime import timedelta
from time import sleep
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

from fleet.models import Submission

REMEMBERED_FOR = timedelta(hours=12)
ABANDONED_AFTER = timedelta(minutes=1)  # Its process has died, or it would have been answered.
POLL_SECONDS = 0.1


class OnceOnlyMiddleware(MiddlewareMixin):
    """A form that led to a redirect was acted on. Any other answer leaves it free to be resent."""

    def process_view(self, request: Any, *_: object) -> HttpResponseBase | None:
        if not (key := _key(request)):
            return None
        Submission.objects.filter(received_at__lt=timezone.now() - REMEMBERED_FOR).delete()
        while True:
            first, is_first = Submission.objects.get_or_create(key=key)
            if is_first:
                request.submission_key = key
                return None
            if first.location:
                messages.info(request, "That form was sent twice. Only the first time counted.")
                return HttpResponseRedirect(first.location)
            if timezone.now() - first.received_at > ABANDONED_AFTER:
                Submission.objects.filter(key=key, received_at=first.received_at).delete()
            sleep(POLL_SECONDS)

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if key := getattr(request, "submission_key", None):
            if isinstance(response, HttpResponseRedirect):
                Submission.objects.filter(key=key).update(location=response.url)
            else:
                Submission.objects.filter(key=key).delete()
        return response


def _key(request: Any) -> str | None:
    """REST and fragments have none, and nor has a script that sends the cookie's bare token."""
    if request.method != "POST" or request.htmx or request.path_info.startswith("/api/"):
        return None
    token = request.POST.get("csrfmiddlewaretoken", "")
    if len(token) != CSRF_TOKEN_LENGTH or not request.user.is_authenticated:
        return None
    files = [(file.name, file.size) for file in request.FILES.values()]
    sent = request.user.pk, request.get_full_path(), sorted(request.POST.lists()), files
    return salted_hmac(__name__, repr(sent), algorithm="sha256").hexdigest()
