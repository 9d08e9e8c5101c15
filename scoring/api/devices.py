from http import HTTPStatus
from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from fleet.assets.machine_types import find_type
from fleet.ingest.parsing.cells import read_name
from fleet.models import Device
from fleet.models.roles import Ability
from fleet.validation.errors import ConflictError
from fleet.validation.limits import MAX_NAME_LENGTH
from scoring.api.assessments import AssessmentSerializer
from scoring.models import BAND_CHOICES
from scoring.pipeline.advice import way_out_for
from scoring.pipeline.status import devices_with_status


class DeviceSerializer(serializers.ModelSerializer[Device]):
    type = serializers.CharField(source="machine_type.key")
    status = serializers.ChoiceField(
        BAND_CHOICES, help_text="The band that pages show: never `clear` on old or unscored data."
    )
    assessment = serializers.SerializerMethodField()

    class Meta:
        model = Device
        fields = [
            "name",
            "type",
            "site",
            "line",
            "service",
            "newest_reading_time",
            "status",
            "assessment",
        ]

    @extend_schema_field(AssessmentSerializer(allow_null=True))
    def get_assessment(self, device: Device) -> dict[str, Any] | None:
        state = getattr(device, "state", None)
        if state and state.time and state.time == device.newest_reading_time:
            return AssessmentSerializer(state).data
        return None


class DeviceDetailSerializer(DeviceSerializer):
    way_out = serializers.SerializerMethodField(help_text="Changes that would clear it.")

    class Meta(DeviceSerializer.Meta):
        fields = [*DeviceSerializer.Meta.fields, "way_out"]

    def get_way_out(self, device: Device) -> list[str]:
        return way_out_for(device)


class DevicePlaceSerializer(serializers.ModelSerializer[Device]):
    class Meta:
        model = Device
        fields = ["site", "line"]

    def update(self, instance: Device, validated_data: dict[str, Any]) -> Device:
        # Saving the whole row would undo what ingest has just written to it.
        for name, value in validated_data.items():
            setattr(instance, name, value)
        instance.save(update_fields=validated_data)
        return instance


class NewDeviceSerializer(DevicePlaceSerializer):
    name = serializers.CharField(max_length=MAX_NAME_LENGTH)
    type = serializers.CharField(help_text="A machine type's key.")

    class Meta(DevicePlaceSerializer.Meta):
        fields = ["name", "type", "site", "line"]

    def validate_name(self, name: str) -> str:
        try:
            return read_name(name) or self.fail("required")
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None

    def create(self, validated_data: dict[str, Any]) -> Device:
        name, machine_type = validated_data.pop("name"), find_type(validated_data.pop("type"))
        defaults = {**validated_data, "machine_type": machine_type}
        device, is_new = Device.objects.get_or_create(defaults, name=name)
        if not is_new:
            raise ConflictError(f"There is a device {name} already.")
        return device


class DeviceFilter(django_filters.FilterSet):  # type: ignore[misc]
    type = django_filters.CharFilter("machine_type__key")
    status = django_filters.ChoiceFilter(choices=BAND_CHOICES)

    class Meta:
        model = Device
        fields = ["site", "line", "service"]


class DeviceViewSet(viewsets.ReadOnlyModelViewSet[Device]):
    """Devices, each with the assessment of its newest reading, or null until that is scored."""

    queryset = Device.objects.none()
    filterset_class = DeviceFilter
    lookup_field = "name"
    lookup_value_regex = r"[^\x00]+"
    write_ability = Ability.RUN_JOBS

    def get_queryset(self) -> QuerySet[Device]:
        return devices_with_status()

    def get_serializer_class(self) -> type[DeviceSerializer]:
        return DeviceSerializer if self.action == "list" else DeviceDetailSerializer

    @extend_schema(request=NewDeviceSerializer, responses={201: DeviceDetailSerializer})
    def create(self, request: Request) -> Response:
        """Add a device before its first reading."""
        return self._saved(NewDeviceSerializer(data=request.data), HTTPStatus.CREATED)

    @extend_schema(request=DevicePlaceSerializer)
    def partial_update(self, request: Request, name: str) -> Response:
        """Move a device."""
        place = DevicePlaceSerializer(self.get_object(), request.data, partial=True)
        return self._saved(place, HTTPStatus.OK)

    def _saved(self, serializer: DevicePlaceSerializer, status: HTTPStatus) -> Response:
        serializer.is_valid(raise_exception=True)
        pk = serializer.save().pk
        return Response(DeviceDetailSerializer(self.get_queryset().get(pk=pk)).data, status)
