from django.db import models

from fleet.models import Device


class PrunedReadings(models.Model):
    """How many of a device's readings retention has deleted. Training still has to count them."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True, related_name="+")
    count = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.count} readings of {self.device}"
