from typing import Any

from rest_framework import serializers, viewsets

from fleet.access.rest import actor_of
from fleet.api.fields import DeviceNameField, NameField
from fleet.models.roles import Ability
from fleet.validation.errors import InputError
from fleet.validation.limits import MAX_NAME_LENGTH
from maintenance.api.fields import WITHOUT_PUT, past_time
from maintenance.models import Breakdown
from maintenance.work import breakdowns


class BreakdownSerializer(serializers.ModelSerializer[Breakdown]):
    reported_by = NameField(read_only=True)
    device = DeviceNameField(source="event.device")
    time = past_time(source="event.time")
    failure_mode = serializers.CharField(
        source="event.mode", required=False, allow_blank=True, max_length=MAX_NAME_LENGTH
    )

    class Meta:
        model = Breakdown
        fields = ["id", "device", "time", "failure_mode", "reported_by", "reported_at"]

    def create(self, validated_data: dict[str, Any]) -> Breakdown:
        return breakdowns.report(actor=actor_of(self.context["request"]), **validated_data["event"])

    def update(self, instance: Breakdown, validated_data: dict[str, Any]) -> Breakdown:
        changes, device = validated_data.get("event", {}), instance.event.device
        if changes.pop("device", device) != device:
            raise InputError(
                "A breakdown cannot move to another device. Delete it and report it again."
            )
        return breakdowns.correct(instance, **changes)


class BreakdownViewSet(viewsets.ModelViewSet[Breakdown]):
    """Failures that people report. Each plans a repair, and training learns from it."""

    queryset = Breakdown.objects.select_related(*breakdowns.SHOWN_WITH_A_BREAKDOWN)
    serializer_class = BreakdownSerializer
    write_ability = Ability.TRIAGE
    http_method_names = WITHOUT_PUT

    def perform_destroy(self, instance: Breakdown) -> None:
        breakdowns.withdraw(instance, actor_of(self.request))
