"""Talks OpenID Connect to the identity provider. Import it late: Authlib is slow to load."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from joserfc.errors import JoseError
from requests import RequestException

from forgewatch_site.runtime.oidc_settings import Provider, configured

TIMEOUT_SECONDS = 5  # A provider that hangs holds one of the web server's few threads.


class UnreachableError(Exception):
    pass


class BadAnswerError(Exception):
    pass


def send_to_provider(request: HttpRequest) -> HttpResponse:
    with _plain_errors():
        return _client(configured()).authorize_redirect(request, redirect_uri())


def redirect_uri() -> str:
    return settings.PUBLIC_URL + reverse("sign-on-return")


def verified_claims(request: HttpRequest) -> dict[str, Any]:
    """Authlib checks the state, the signature, the issuer, the audience, the nonce and the time."""
    client = _client(configured())
    with _plain_errors():
        token = client.authorize_access_token(request)
        if "id_token" not in token:
            raise BadAnswerError("it has no ID token")
        claims = dict(token["userinfo"])
        # Some providers keep the ID token short, and tell the rest when they are asked.
        is_short = configured().groups_claim not in claims
        if is_short and "userinfo_endpoint" in client.server_metadata:
            return dict(client.userinfo(token=token)) | claims
        return claims


def check() -> None:
    with _plain_errors():
        _client(configured()).fetch_jwk_set(force=True)


@cache  # The client keeps the provider's addresses and keys.
def _client(provider: Provider) -> Any:
    return OAuth().register(
        "provider",
        client_id=provider.client_id,
        client_secret=provider.client_secret,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": provider.scopes,
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except RequestException as error:
        raise UnreachableError(str(error)) from None
    except (AuthlibBaseError, JoseError) as error:
        raise BadAnswerError(str(error)) from None
