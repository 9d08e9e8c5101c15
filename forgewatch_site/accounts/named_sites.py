"""Keeps a site's name while a rule of single sign-on needs it, so that nobody is shut out."""

from django.conf import settings
from django.db.models import signals

from fleet.models import Site
from fleet.models.places import place_key
from fleet.validation.errors import ConflictError
from forgewatch_site.operations.change_log import present_actor


def listen() -> None:
    signals.pre_save.connect(_check, Site)
    signals.pre_delete.connect(_check, Site)


def _check(signal: signals.ModelSignal, instance: Site, **_: object) -> None:
    # Without an actor it is the undo of an import, which takes back only sites that nobody uses.
    if not (settings.OIDC and instance.pk and present_actor()):
        return
    old = Site.objects.get(pk=instance.pk)
    new_key = instance.key if signal is signals.pre_save else None
    for rule in settings.OIDC.rules:
        keys = {place_key(name) for name in rule.sites}
        if old.key in keys and new_key not in keys:
            change = f"add {instance} to" if new_key else f"take {old} out of"
            raise ConflictError(
                f"Single sign-on gives {old} to the group {rule.group}, who would lose it. "
                f"First have your IT department {change} that rule in FORGEWATCH_OIDC_GROUPS."
            )
