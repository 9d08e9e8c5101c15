from typing import Any

from django.db import models


class ActorManager(models.Manager["Actor"]):
    def without_account(self, name: str) -> "Actor":
        """For what acts under no person or token, such as a command."""
        return self.filter(name=name, user=None, token=None).first() or self.create(name=name)

    def called(self, name: str) -> models.QuerySet["Actor"]:
        """The person who has this name now; failing that, whatever else has it."""
        person = self.filter(user__username=name)
        return person if person.exists() else self.filter(name=name)


class Actor(models.Model):
    """Who did something. It follows a rename, and outlasts a token that is revoked."""

    name = models.TextField()
    narrowed_at = models.DateTimeField(
        null=True, editable=False, help_text="When a limit last took a site from it."
    )

    objects = ActorManager()

    def __str__(self) -> str:
        return self.name


def actor_field(**options: Any) -> "models.ForeignKey[Actor | None, Actor | None]":
    return models.ForeignKey(
        Actor,
        models.PROTECT,
        related_name="+",
        null=True,
        editable=False,
        db_index=False,
        **options,
    )
