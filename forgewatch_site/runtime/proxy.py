"""Undoes what a reverse proxy does to a request."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit
from wsgiref.types import WSGIEnvironment

from django.conf import settings


def restore_client_address(environ: WSGIEnvironment) -> None:
    """Each proxy adds the address that called it. Whatever stands before those, a client wrote."""
    hops = environ.get("HTTP_X_FORWARDED_FOR", "").split(",")
    if 0 < settings.PROXIES <= len(hops):
        client = hops[-settings.PROXIES].strip()
        with suppress(ValueError):
            if client.startswith("[") or client.count(":") == 1:  # IIS and Azure add the port.
                client = urlsplit(f"//{client}").hostname
            environ["REMOTE_ADDR"] = str(ip_address(client))


def restore_prefix(environ: WSGIEnvironment) -> None:
    """Some proxies take it off, and a health check on the host itself does not know it."""
    path = environ["PATH_INFO"]
    if not path.startswith(f"{settings.URL_PREFIX}/"):
        rest = "/" if path == settings.URL_PREFIX else path
        environ["PATH_INFO"] = settings.URL_PREFIX + rest
