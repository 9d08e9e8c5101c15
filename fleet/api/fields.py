"""Records appear in REST by their names."""

from typing import Any

from rest_framework import serializers

from fleet.access.rest import actor_of
from fleet.assets import places
from fleet.ingest.parsing.cells import read_name
from fleet.models import Area, Device
from fleet.validation.limits import MAX_NAME_LENGTH


class NameField(serializers.CharField):
    """A record's name, or "" for none."""

    def get_attribute(self, instance: Any) -> str:
        return str(super().get_attribute(instance) or "")


class NewNameField(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=MAX_NAME_LENGTH, **options)

    def to_internal_value(self, data: Any) -> str:
        try:
            return read_name(super().to_internal_value(data)) or self.fail("blank")
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None


class PlaceField(NameField, NewNameField):
    def __init__(self) -> None:
        super().__init__(required=False, allow_blank=True)


class DeviceNameField(serializers.SlugRelatedField[Device]):
    def __init__(self, **options: Any) -> None:
        super().__init__("name", queryset=Device.objects.none(), **options)

    def to_internal_value(self, data: Any) -> Device:
        name = serializers.CharField().run_validation(data)
        devices = Device.objects.visible_to(actor_of(self.context["request"]))
        return devices.called(name).first() or self.fail(
            "does_not_exist", slug_name="name", value=name
        )


class LocatedSerializer(serializers.ModelSerializer[Any]):
    """Takes the names of a site and a line that exist."""

    site = PlaceField()
    line = PlaceField()

    def area_in(self, attrs: dict[str, Any]) -> Area:
        """What a change leaves out stays as it is."""
        before = self.instance.area if self.instance else Area()
        return Area(attrs.get("site", before.site), attrs.get("line", before.line))

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        site, line = places.find(self.area_in(attrs), actor_of(self.context["request"]))
        return attrs | {"site": site, "line": line}
