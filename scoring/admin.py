from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from fleet.admin import RecordAdmin
from scoring.models import ModelVersion
from scoring.pipeline import registry
from scoring.training.cost_settings import activate_with_its_costs
from scoring.training.summary import summarise


@admin.register(ModelVersion)
class ModelVersionAdmin(RecordAdmin):
    list_display = ["__str__", "is_active", "created_at"]
    list_filter = ["machine_type"]
    fields = ["machine_type", "number", "is_active", "created_at", "summary"]
    actions = ["activate"]

    def summary(self, version: ModelVersion) -> str:
        return "\n".join(summarise(registry.load(version), version.report))

    @admin.action(description="Make active")
    def activate(self, request: HttpRequest, versions: QuerySet[ModelVersion]) -> None:
        for version in versions.order_by("number"):
            activate_with_its_costs(version)
            messages.success(request, f"{version} is active.")
