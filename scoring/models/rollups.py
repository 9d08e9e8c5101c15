from django.db import models

from fleet.models import Device


class Rollup(models.Model):
    """The extremes of one stretch of a device's past, which a long chart draws in its place."""

    device = models.ForeignKey(Device, models.CASCADE, related_name="rollups", db_index=False)
    start = models.DateTimeField()
    end = models.DateTimeField(help_text="The first moment after the stretch.")
    readings = models.PositiveIntegerField(default=0)
    lines = models.BinaryField(
        null=True, help_text="A MessagePack map of name to points. Null while it is still to draw."
    )

    class Meta:
        indexes = [
            models.Index(fields=["device", "start"], name="rollups_by_time"),
            models.Index(fields=["id"], condition=models.Q(lines=None), name="rollups_to_draw"),
        ]

    def __str__(self) -> str:
        return f"{self.device} from {self.start}"
