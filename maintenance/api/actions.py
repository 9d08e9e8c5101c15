from typing import Any

import django_filters
from rest_framework import mixins, serializers, viewsets

from fleet.access.roles import Ability
from fleet.models import Device
from maintenance.actions import log_action
from maintenance.models import Action
from maintenance.models.actions import validate_has_happened


class DeviceNameField(serializers.SlugRelatedField[Device]):
    def to_internal_value(self, data: Any) -> Device:
        return super().to_internal_value(serializers.CharField().run_validation(data))


class ActionSerializer(serializers.ModelSerializer[Action]):
    device = DeviceNameField("name", queryset=Device.objects.all())
    time = serializers.DateTimeField(
        required=False, validators=[validate_has_happened], help_text="Now, if left out."
    )

    class Meta:
        model = Action
        fields = ["id", "device", "kind", "time", "note", "logged_by", "resolved_alerts"]
        read_only_fields = ["resolved_alerts"]

    def create(self, validated_data: dict[str, Any]) -> Action:
        return log_action(actor=str(self.context["request"].user), **validated_data)


class ActionFilter(django_filters.FilterSet):  # type: ignore[misc]
    device = django_filters.CharFilter("device__name")

    class Meta:
        model = Action
        fields = ["device", "kind"]


class ActionViewSet(mixins.CreateModelMixin, viewsets.ReadOnlyModelViewSet[Action]):
    """Maintenance that was done. All but an inspection resolve the device's health alert."""

    queryset = Action.objects.select_related("device").prefetch_related("resolved_alerts")
    serializer_class = ActionSerializer
    filterset_class = ActionFilter
    write_ability = Ability.LOG_WORK
