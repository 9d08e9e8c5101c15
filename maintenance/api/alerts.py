import django_filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from fleet.access.roles import Ability
from fleet.api.errors import ErrorSerializer
from maintenance import triage
from maintenance.models import Alert, AlertEvent


class AlertEventSerializer(serializers.ModelSerializer[AlertEvent]):
    class Meta:
        model = AlertEvent
        fields = ["kind", "time", "actor", "note"]


class AlertSerializer(serializers.ModelSerializer[Alert]):
    device = serializers.CharField()
    reason = serializers.CharField(source="evidence.reason")
    events = AlertEventSerializer(many=True)

    class Meta:
        model = Alert
        fields = [
            "id",
            "device",
            "kind",
            "band",
            "state",
            "reason",
            "first_seen",
            "last_seen",
            "evidence",
            "acknowledged_by",
            "acknowledged_at",
            "resolved_at",
            "events",
        ]


class AlertFilter(django_filters.FilterSet):  # type: ignore[misc]
    device = django_filters.CharFilter("device__name")

    class Meta:
        model = Alert
        fields = ["device", "kind", "band", "state"]


class AlertViewSet(viewsets.ReadOnlyModelViewSet[Alert]):
    """Alerts with their history, newest first."""

    queryset = Alert.objects.select_related("device").prefetch_related("events")
    serializer_class = AlertSerializer
    filterset_class = AlertFilter
    write_ability = Ability.TRIAGE

    @extend_schema(request=None, responses={200: AlertSerializer, 409: ErrorSerializer})
    @action(detail=True, methods=["post"])
    def acknowledge(self, request: Request, pk: str) -> Response:
        """Say that you have it. The answer is 409 if somebody was first."""
        alert = triage.acknowledge(self.get_object().pk, str(request.user))
        return Response(AlertSerializer(alert).data)

    @extend_schema(request=None, responses={200: AlertSerializer, 409: ErrorSerializer})
    @action(detail=True, methods=["post"])
    def resolve(self, request: Request, pk: str) -> Response:
        """Close an alert that needs no work."""
        alert = triage.resolve(self.get_object().pk, str(request.user))
        return Response(AlertSerializer(alert).data)
