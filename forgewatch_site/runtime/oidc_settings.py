"""Reads the settings of single sign-on. docs/sign-on.md describes them."""

import os
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

# The group comes first and may hold anything, as a directory's full names have = and , in them.
ROLE = r"\s*=\s*(admin|planner|lead|viewer)\b"
RULE = re.compile(rf"(.+?){ROLE}(?:\s*@\s*(.+))?")
SAFE_ISSUER = re.compile(r"https://.+|http://(localhost|127\.0\.0\.1)(:\d+)?(/.*)?")


class GroupRule(NamedTuple):
    group: str
    role: str
    sites: tuple[str, ...]  # Empty for the whole plant.


@dataclass(frozen=True)
class Provider:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    rules: tuple[GroupRule, ...]
    groups_claim: str = "groups"
    scopes: str = "openid profile email"


def read() -> Provider | None:
    if not (issuer := _given("ISSUER")):
        return None
    if not SAFE_ISSUER.fullmatch(issuer):
        raise ImproperlyConfigured("FORGEWATCH_OIDC_ISSUER must start with https://.")
    for name in "URL", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET", "OIDC_GROUPS":
        if not os.environ.get(f"FORGEWATCH_{name}"):
            raise ImproperlyConfigured(f"Single sign-on needs FORGEWATCH_{name} too.")
    scopes = [*Provider.scopes.split(), *_given("SCOPES").replace(",", " ").split()]
    return Provider(
        issuer,
        _given("CLIENT_ID"),
        _given("CLIENT_SECRET"),
        parse_rules(_given("GROUPS")),
        _given("GROUPS_CLAIM") or Provider.groups_claim,
        " ".join(dict.fromkeys(scopes)),
    )


def configured() -> Provider:
    if not settings.OIDC:
        raise ImproperlyConfigured("Single sign-on needs FORGEWATCH_OIDC_ISSUER.")
    return settings.OIDC


def parse_rules(text: str) -> tuple[GroupRule, ...]:
    return tuple(_rule(entry.strip()) for entry in re.split("[;\n]", text) if entry.strip())


def _rule(entry: str) -> GroupRule:
    match = RULE.fullmatch(entry)
    sites = tuple(site.strip() for site in match[3].split(",")) if match and match[3] else ()
    if not match or not all(sites) or len(re.findall(ROLE, entry)) > 1:
        raise ImproperlyConfigured(
            f"FORGEWATCH_OIDC_GROUPS has {entry!r}. Write GROUP=ROLE or GROUP=ROLE@SITE,SITE, "
            "with semicolons between. The roles are admin, planner, lead and viewer."
        )
    if sites and match[2] == "admin":
        raise ImproperlyConfigured(
            f"FORGEWATCH_OIDC_GROUPS has {entry!r}, but an administrator has the whole plant."
        )
    return GroupRule(match[1], match[2], sites)


def _given(name: str) -> str:
    return os.environ.get(f"FORGEWATCH_OIDC_{name}", "").strip()
