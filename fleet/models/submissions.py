from django.db import models
from django.utils import timezone


class Submission(models.Model):
    """A form that was sent lately, so that sending it again does nothing more."""

    key = models.CharField(primary_key=True, max_length=64)
    received_at = models.DateTimeField(default=timezone.now, db_index=True)
    location = models.TextField(blank=True, help_text="Where it led. Empty while it is handled.")

    def __str__(self) -> str:
        return f"Form sent at {self.received_at}"
