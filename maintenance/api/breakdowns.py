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
    device = DeviceNameField(source="record.device")
    time = past_time(source="record.time")
    failure_mode = serializers.CharField(
        source="record.mode", required=False, allow_blank=True, max_length=MAX_NAME_LENGTH
    )
    is_date_only = serializers.BooleanField(source="record.is_date_only", read_only=True)

    class Meta:
        model = Breakdown
        fields = [
            "id",
            "device",
            "time",
            "failure_mode",
            "is_date_only",
            *breakdowns.DETAILS,
            "reported_by",
            "reported_at",
        ]
        extra_kwargs = {name: {"coerce_to_string": False} for name in ("downtime_hours", "cost")}

    def create(self, validated_data: dict[str, Any]) -> Breakdown:
        record = validated_data.pop("record")
        return breakdowns.report(
            actor=actor_of(self.context["request"]), **record, **validated_data
        )

    def update(self, instance: Breakdown, validated_data: dict[str, Any]) -> Breakdown:
        changes, device = validated_data.pop("record", {}), instance.record.device
        if changes.pop("device", device) != device:
            raise InputError(
                "A breakdown cannot move to another device. Delete it and report it again."
            )
        return breakdowns.correct(
            instance, actor=actor_of(self.context["request"]), **changes, **validated_data
        )


class BreakdownViewSet(viewsets.ModelViewSet[Breakdown]):
    """Failures that people report. Each plans a repair, and training learns from it."""

    queryset = Breakdown.objects.select_related(*breakdowns.SHOWN_WITH_A_BREAKDOWN)
    serializer_class = BreakdownSerializer
    write_ability = Ability.TRIAGE
    http_method_names = WITHOUT_PUT

    def perform_destroy(self, instance: Breakdown) -> None:
        breakdowns.withdraw(instance, actor_of(self.request))
