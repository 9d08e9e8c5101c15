from django.db import models

from fleet.models import MachineType


class ModelVersionManager(models.Manager["ModelVersion"]):
    def get_queryset(self) -> models.QuerySet["ModelVersion"]:
        return super().get_queryset().defer("content")


class ModelVersion(models.Model):
    machine_type = models.ForeignKey(MachineType, models.CASCADE, related_name="model_versions")
    number = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)
    is_active = models.BooleanField(default=False)
    content = models.BinaryField(help_text="The model, as compressed JSON.")
    report = models.JSONField()

    objects = ModelVersionManager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["machine_type", "number"], name="one_version_a_number"),
            models.UniqueConstraint(
                fields=["machine_type"], condition=models.Q(is_active=True), name="one_active_model"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.machine_type} model {self.number}"
