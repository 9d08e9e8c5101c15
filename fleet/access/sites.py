"""Limits a person or a token to some sites."""

from collections.abc import Collection, Iterable

from django.db import transaction
from django.utils import timezone

from fleet.models import Actor, Site, SiteLimit
from fleet.models.accounts import Account
from fleet.models.places import place_key
from fleet.models.roles import Role
from fleet.models.visibility import remember_site_ids
from fleet.validation.errors import InputError, quoted


def named(names: Iterable[str]) -> list[Site]:
    wanted = {place_key(name): name for name in names}
    sites = {site.key: site for site in Site.objects.all()}
    if unknown := [name for key, name in wanted.items() if key not in sites]:
        raise InputError(f"There is no site {quoted(unknown[0])}. Add it first.")
    return [sites[key] for key in wanted]


def check_role(role: str, sites: Collection[object]) -> None:
    if sites and role == Role.ADMIN:
        raise InputError("An administrator looks after the whole plant, so give no sites.")


@transaction.atomic
def limit(account: Account, sites: Collection[Site]) -> None:
    """With no sites, the account has the whole plant."""
    check_role(account.role, sites)
    ids = frozenset(site.pk for site in sites)
    limits = SiteLimit.objects.filter(actor=account.actor)
    before = set(limits.values_list("site", flat=True))
    if ids and not (before and before <= ids):
        Actor.objects.filter(pk=account.actor_id).update(narrowed_at=timezone.now())
    limits.exclude(site__in=ids).delete()
    for pk in sorted(ids - before):
        SiteLimit.objects.create(actor=account.actor, site_id=pk)
    account.actor.refresh_from_db()  # It may hold the old limits.
    remember_site_ids(account.actor, ids)
