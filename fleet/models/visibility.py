"""The one door to what a person or a token may see."""

from typing import TYPE_CHECKING, Self, TypeVar

from django.db import models

if TYPE_CHECKING:
    from fleet.models.actors import Actor

M = TypeVar("M", bound=models.Model)


class VisibleQuerySet(models.QuerySet[M]):
    def visible_to(self, actor: "Actor") -> Self:
        """Every query that is made for an actor starts here. Everybody sees the whole plant."""
        return self.all()


class VisibleManager(models.Manager[M]):
    def get_queryset(self) -> VisibleQuerySet[M]:
        return VisibleQuerySet(self.model, using=self._db)

    def visible_to(self, actor: "Actor") -> VisibleQuerySet[M]:
        return self.get_queryset().visible_to(actor)


def if_visible(rows: models.QuerySet[M], actor: "Actor") -> models.QuerySet[M]:
    """For generic views. Machine types, models and accounts belong to no part of the plant."""
    return rows.visible_to(actor) if isinstance(rows, VisibleQuerySet) else rows
