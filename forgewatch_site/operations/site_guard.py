"""Keeps an account that is limited to some sites from changing anything beyond them.

`visible_to` decides what can be picked. This covers what is made or moved, which may name any site
or none. Like the change log it listens to saves, so that no page or REST call can forget it.
"""

from typing import Any

from django.apps import apps
from django.db.models import signals

from fleet.models import Site, SiteLimit
from fleet.models.places import Located, Place
from fleet.models.visibility import site_ids
from fleet.text.wording import listed
from fleet.validation.errors import InputError
from forgewatch_site.operations.change_log import present_actor


def listen() -> None:
    for model in apps.get_models():
        # Single sign-on sets the limits, whoever was signed in before.
        if issubclass(model, Located | Place) and model is not SiteLimit:
            signals.pre_save.connect(_check, model)
            signals.pre_delete.connect(_check, model)


def _check(sender: Any, instance: Any, **_: object) -> None:
    if not ((actor := present_actor()) and (own := site_ids(actor))):
        return
    if sender is not Site:
        before = sender._base_manager.filter(pk=instance.pk).values_list("site", flat=True)
        if {instance.site_id, *before} <= own:
            return
    names = listed([site.name for site in Site.objects.visible_to(actor)])
    raise InputError(f"You are limited to what is at {names}, and this reaches beyond that.")
