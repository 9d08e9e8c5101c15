"""The WSGI application."""

import gc
import os
from collections.abc import Iterable
from io import BytesIO
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

from fleet.validation.limits import MAX_BODY_BYTES
from forgewatch_site.runtime import parent_watchdog, proxy

parent_watchdog.follow_parent()
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "forgewatch_site.settings")
_django = get_wsgi_application()
get_resolver().check()  # Imports every view now, so that the first request does not wait for it.
gc.freeze()  # A large batch sets off many collections, which need not walk the libraries.


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    proxy.restore_client_address(environ)
    proxy.restore_prefix(environ)
    if "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower():
        # Django takes a body without a stated length to be empty.
        body = environ["wsgi.input"].read(MAX_BODY_BYTES + 1)
        environ.update({"wsgi.input": BytesIO(body), "CONTENT_LENGTH": str(len(body))})
    return _django(environ, start_response)
