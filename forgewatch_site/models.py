"""What the installation records about itself."""

from typing import ClassVar, Self

from django.db import models
from django.utils import timezone

from fleet.models.actors import actor_field
from fleet.models.visibility import VisibleManager
from scoring.models import ModelVersion


class Heartbeat(models.Model):
    """When a task last got from the scheduler, through the broker, to a worker of this queue."""

    queue = models.CharField(max_length=30, primary_key=True)
    time = models.DateTimeField()
    database_time = models.DateTimeField(null=True, help_text="That moment, by the database.")

    def __str__(self) -> str:
        return f"{self.queue} at {self.time}"


class Damage(models.Model):
    """A model version that cannot be loaded."""

    version = models.OneToOneField(ModelVersion, models.CASCADE, primary_key=True, related_name="+")
    retrained_at = models.DateTimeField(help_text="When a replacement was last asked for.")

    def __str__(self) -> str:
        return f"Damage to {self.version}"


class Change(models.Model):
    """One line of the change log, which is only ever added to."""

    class Kind(models.TextChoices):
        ADDED = "added"
        CHANGED = "changed"
        DELETED = "deleted"

    time = models.DateTimeField(default=timezone.now)
    actor = actor_field(help_text="Empty for a command or a job.")
    kind = models.CharField(max_length=10, choices=Kind)
    topic = models.CharField(max_length=50)
    subject = models.TextField()
    details = models.TextField(blank=True)

    objects: ClassVar[VisibleManager[Self]] = VisibleManager()

    class Meta:
        verbose_name_plural = "audit trail"

    def __str__(self) -> str:
        return f"{self.subject} {self.kind}"
