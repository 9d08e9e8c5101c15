from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from fleet.access.rest import actor_of
from fleet.api.fields import NewNameField, PlaceField
from fleet.api.validation import validated
from fleet.assets import places
from fleet.models import Area, Line, Site
from fleet.models.places import place_key
from fleet.models.roles import Ability


class SiteSerializer(serializers.ModelSerializer[Site]):
    name = NewNameField()

    class Meta:
        model = Site
        fields = ["name", "time_zone"]

    def create(self, validated_data: dict[str, Any]) -> Site:
        return places.save(Site(**validated_data), validated_data["name"])

    def update(self, instance: Site, validated_data: dict[str, Any]) -> Site:
        instance.time_zone = validated_data.get("time_zone", instance.time_zone)
        return places.save(instance, validated_data.get("name", instance.name))


class LineSerializer(serializers.ModelSerializer[Line]):
    name = NewNameField()
    site = PlaceField()

    class Meta:
        model = Line
        fields = ["id", "site", "name"]

    def validate_site(self, name: str) -> Site | None:
        return places.find(Area(name), actor_of(self.context["request"]))[0]

    def create(self, validated_data: dict[str, Any]) -> Line:
        return places.save(Line(site=validated_data.get("site")), validated_data["name"])

    def update(self, instance: Line, validated_data: dict[str, Any]) -> Line:
        instance.site = validated_data.get("site", instance.site)
        return places.save(instance, validated_data.get("name", instance.name))


class SiteMergeSerializer(serializers.Serializer[Any]):
    into = NewNameField(help_text="The name of the site that stays.")


class LineMergeSerializer(serializers.Serializer[Any]):
    into = serializers.IntegerField(
        min_value=1, max_value=2**63 - 1, help_text="The id of the line that stays."
    )


class PlaceViewSet(
    mixins.CreateModelMixin,
    mixins.UpdateModelMixin,
    mixins.DestroyModelMixin,
    viewsets.ReadOnlyModelViewSet[Any],
):
    write_ability = Ability.LOG_WORK
    http_method_names = ["get", "post", "patch", "delete", "head", "options"]

    def perform_destroy(self, instance: Site | Line) -> None:
        places.remove(instance)

    def merged(self, **into: object) -> Response:
        place, target = (
            self.get_object(),
            self.filter_queryset(self.get_queryset()).filter(**into).first(),
        )
        if not target:
            raise serializers.ValidationError(
                {"into": f"There is no such {place._meta.model_name}."}
            )
        places.merge(place, target)
        return Response(self.get_serializer(target).data)


class SiteViewSet(PlaceViewSet):
    """Sites. A rename carries their machines, receivers, stops and handovers along."""

    queryset = Site.objects.all()
    serializer_class = SiteSerializer
    lookup_field = "name"
    lookup_value_regex = r"[^\x00]+"

    def get_object(self) -> Site:
        sites = self.filter_queryset(self.get_queryset())
        return get_object_or_404(sites, key=place_key(self.kwargs["name"]))

    @extend_schema(request=SiteMergeSerializer)
    def merge(self, request: Request, name: str) -> Response:
        """Move all that is at this site to another, and remove it."""
        return self.merged(key=place_key(validated(SiteMergeSerializer, request.data)["into"]))


class LineViewSet(PlaceViewSet):
    """Lines, each at a site or at none."""

    queryset = Line.objects.select_related("site")
    serializer_class = LineSerializer

    @extend_schema(request=LineMergeSerializer)
    @action(detail=True, methods=["post"])
    def merge(self, request: Request, pk: str) -> Response:
        """Move all that is on this line to another, and remove it."""
        return self.merged(pk=validated(LineMergeSerializer, request.data)["into"])
