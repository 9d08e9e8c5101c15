from typing import Any

import msgspec
from rest_framework import mixins, serializers, viewsets

from fleet.assets.machine_types import load_type
from fleet.definitions import parse_definition
from fleet.models import MachineType
from fleet.validation.errors import ConflictError, InputError


class TypeSerializer(serializers.ModelSerializer[MachineType]):
    name = serializers.CharField(source="definition.name", read_only=True)
    source = serializers.CharField(trim_whitespace=False, help_text="The type file, in TOML.")  # type: ignore[assignment]
    cadence_seconds = serializers.SerializerMethodField()
    channels = serializers.SerializerMethodField()

    class Meta:
        model = MachineType
        fields = ["key", "name", "cadence_seconds", "channels", "source"]
        read_only_fields = ["key"]

    def get_cadence_seconds(self, machine_type: MachineType) -> float:
        return machine_type.definition.cadence.total_seconds()

    def get_channels(self, machine_type: MachineType) -> dict[str, Any]:
        return msgspec.to_builtins(machine_type.definition.channels)

    def create(self, validated_data: dict[str, Any]) -> MachineType:
        key = parse_definition(validated_data["source"]).key
        if MachineType.objects.filter(key=key).exists():
            raise ConflictError(f"The type {key} exists. To change it, PUT to types/{key}/.")
        return load_type(validated_data["source"])[0]

    def update(self, instance: MachineType, validated_data: dict[str, Any]) -> MachineType:
        if parse_definition(validated_data["source"]).key != instance.key:
            raise InputError(f"key: it must stay {instance.key}.")
        return load_type(validated_data["source"])[0]


class TypeViewSet(
    mixins.CreateModelMixin, mixins.UpdateModelMixin, viewsets.ReadOnlyModelViewSet[MachineType]
):
    """Machine types, each with the TOML that defines it."""

    queryset = MachineType.objects.all()
    serializer_class = TypeSerializer
    lookup_field = "key"
    lookup_value_regex = r"[-\w]+"
    http_method_names = ["get", "post", "put", "head", "options"]
