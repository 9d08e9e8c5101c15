"""Tokens and role checks for REST."""

from typing import TYPE_CHECKING, Any, cast

from django.db.models import F
from django.http import HttpRequest
from django.utils import timezone
from drf_spectacular.authentication import TokenScheme
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.filters import BaseFilterBackend
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from fleet.models import Actor, Token
from fleet.models.accounts import Account
from fleet.models.roles import ABILITIES, Ability
from fleet.models.visibility import if_visible, remember_site_ids

if TYPE_CHECKING:
    from rest_framework.views import APIView


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[Token, None]:
        tokens = Token.objects.select_related("actor").filter(digest=Token.digest_of(key))
        # A row for each of its sites, which spares every call a second query.
        rows = list(tokens.annotate(site_id=F("actor__site_limits__site")))
        if not rows:
            raise AuthenticationFailed("This token is unknown or has been revoked.")
        token = rows[0]
        remember_site_ids(token.actor, frozenset(row.site_id for row in rows if row.site_id))
        if token.expires_at and token.expires_at <= timezone.now():
            raise AuthenticationFailed("This token has expired.")
        return token, None


class BearerScheme(TokenScheme):  # type: ignore[no-untyped-call]
    target_class = "fleet.access.rest.BearerAuthentication"
    name = "token"
    priority = 0


class HasAbility(BasePermission):
    """Asks for the view's `read_ability` or `write_ability`: by default, VIEW and ADMINISTER."""

    message = "This role may not make this call."

    def has_permission(self, request: Request, view: "APIView") -> bool:
        needed = getattr(view, "write_ability", Ability.ADMINISTER)
        if request.method in SAFE_METHODS:
            needed = getattr(view, "read_ability", Ability.VIEW)
        if needed in ABILITIES.get(getattr(request.user, "role", ""), ()):
            self.message = "This call needs an account that is not limited to some sites."
        return needed in getattr(request.user, "abilities", ())


def actor_of(request: Request | HttpRequest) -> Actor:
    """Of a request that has passed the role check."""
    return cast(Account, request.user).actor


class VisibleToActor(BaseFilterBackend):
    """Narrows every list, and every look-up of one record, in the views that DRF makes."""

    def filter_queryset(self, request: Request, queryset: Any, view: "APIView") -> Any:
        return if_visible(queryset, actor_of(request))
