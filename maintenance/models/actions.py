from django.core.validators import MaxLengthValidator
from django.db import models

from fleet.models import Device

MAX_NOTE_LENGTH = 5_000


class Action(models.Model):
    """Maintenance that somebody has done."""

    class Kind(models.TextChoices):
        TOOL_CHANGE = "tool_change", "Tool change"
        REPAIR = "repair"
        REPLACEMENT = "replacement"
        INSPECTION = "inspection"

    device = models.ForeignKey(Device, models.CASCADE, related_name="actions")
    kind = models.CharField(max_length=20, choices=Kind)
    time = models.DateTimeField(db_index=True)
    note = models.TextField(blank=True, validators=[MaxLengthValidator(MAX_NOTE_LENGTH)])
    logged_by = models.TextField(editable=False)
    logged_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.get_kind_display()} on {self.device}"
