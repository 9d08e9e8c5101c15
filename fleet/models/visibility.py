"""The one door to what a person or a token may see."""

from typing import TYPE_CHECKING, Self, TypeVar

from django.core.exceptions import ImproperlyConfigured
from django.db import models
from django.db.models import Q

if TYPE_CHECKING:
    from fleet.models.actors import Actor

M = TypeVar("M", bound=models.Model)

# What an actor who is limited to some sites sees. A `site` or `device` field is rule enough.
PATHS_TO_SITE = {
    "fleet.Site": "pk",
    "maintenance.AlertEvent": "alert__device__site",
    "maintenance.Breakdown": "record__device__site",
    "maintenance.Delivery": "receiver__site",
}
# These can be about several sites, so only their own, and none from when they had more sites.
OWNER_AND_TIME = {
    "fleet.Import": ("uploaded_by", "uploaded_at"),
    "fleet.Job": ("requested_by", "created_at"),
    "forgewatch_site.Change": ("actor", "time"),
}
# One that is for the whole plant holds for their sites too, and tells nothing of the others.
SHARED_WHEN_PLANT_WIDE = {"maintenance.PlannedStop"}


def site_ids(actor: "Actor") -> frozenset[int]:
    """The sites that an actor is limited to. Empty for the whole plant."""
    if "_site_ids" not in vars(actor):
        remember_site_ids(actor, frozenset(actor.site_limits.values_list("site", flat=True)))
    return vars(actor)["_site_ids"]


def remember_site_ids(actor: "Actor", ids: frozenset[int]) -> None:
    """For as long as this instance lives, which is one request."""
    vars(actor)["_site_ids"] = ids


def rule_for(model: type[models.Model], actor: "Actor") -> Q:
    label = model._meta.label
    if label in OWNER_AND_TIME:
        owner, time = OWNER_AND_TIME[label]
        since = Q((f"{time}__gte", actor.narrowed_at)) if actor.narrowed_at else Q()
        return Q((owner, actor)) & since
    at_their_sites = Q((f"{_path_to_site(model)}__in", sorted(site_ids(actor))))
    if label in SHARED_WHEN_PLANT_WIDE:
        return at_their_sites | Q(site=None, line=None)
    return at_their_sites


def _path_to_site(model: type[models.Model]) -> str:
    if path := PATHS_TO_SITE.get(model._meta.label):
        return path
    relations = {field.name for field in model._meta.fields if field.is_relation}
    if "device" in relations:
        return "device__site"
    if "site" in relations:
        return "site"
    raise ImproperlyConfigured(f"{model._meta.label} needs a rule in {__name__}.")


class VisibleQuerySet(models.QuerySet[M]):
    def visible_to(self, actor: "Actor") -> Self:
        """Every query that is made for an actor starts here."""
        return self.filter(rule_for(self.model, actor)) if site_ids(actor) else self.all()


class VisibleManager(models.Manager[M]):
    def get_queryset(self) -> VisibleQuerySet[M]:
        return VisibleQuerySet(self.model, using=self._db)

    def visible_to(self, actor: "Actor") -> VisibleQuerySet[M]:
        return self.get_queryset().visible_to(actor)


def if_visible(rows: models.QuerySet[M], actor: "Actor") -> models.QuerySet[M]:
    """For generic views. Machine types, models and accounts belong to no part of the plant."""
    return rows.visible_to(actor) if isinstance(rows, VisibleQuerySet) else rows
