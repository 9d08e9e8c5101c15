from functools import cached_property

import msgspec
from django.db import models
from django.urls import reverse

from fleet.models import MachineType
from scoring.ml.report import Report


class ModelVersionManager(models.Manager["ModelVersion"]):
    def get_queryset(self) -> models.QuerySet["ModelVersion"]:
        return super().get_queryset().defer("content")


class ModelVersion(models.Model):
    machine_type = models.ForeignKey(MachineType, models.CASCADE, related_name="model_versions")
    number = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)
    is_active = models.BooleanField(default=False)
    content = models.BinaryField(help_text="The model, as compressed JSON.")
    report_json = models.JSONField(db_column="report")
    origin = models.TextField(blank=True, help_text="How this version came to be.")
    seed = models.PositiveIntegerField(default=0)
    data_digest = models.CharField(
        max_length=64, blank=True, help_text="Of all that it learned from."
    )
    data_until = models.DateTimeField(null=True, help_text="The time of its newest reading.")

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

    def get_absolute_url(self) -> str:
        return reverse("model", args=[self.pk])

    @cached_property
    def report(self) -> Report:
        return msgspec.convert(self.report_json, Report)
