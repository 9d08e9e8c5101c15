from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver

from fleet.models.accounts import Token
from fleet.models.actors import Actor
from fleet.models.places import Located, Site


class SiteLimit(Located):
    """One of the sites that an actor is limited to. An actor without any has the whole plant."""

    actor = models.ForeignKey(Actor, models.CASCADE, related_name="site_limits")
    # Protected, because to lose their last site would give an actor all of them.
    site = models.ForeignKey(Site, models.PROTECT)
    line = None

    class Meta:
        verbose_name = "site limit"
        verbose_name_plural = "people or tokens"  # As in "North still has people or tokens".

    def __str__(self) -> str:
        return f"{self.actor} at {self.site}"


@receiver(post_delete, sender=Token)
def _free_the_sites(instance: Token, **_: object) -> None:
    SiteLimit.objects.filter(actor=instance.actor_id).delete()
