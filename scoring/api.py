from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from fleet.access.roles import Ability
from fleet.api.errors import ErrorSerializer
from fleet.api.readings import ReadingsBodyView, takes_readings
from fleet.ingest.rows import check_for_scoring
from fleet.models import Device
from scoring.models import BAND_CHOICES, Assessment
from scoring.status import devices_with_status
from scoring.trial import COLUMNS, score_batch


class AssessmentSerializer(serializers.ModelSerializer[Any]):
    device = serializers.CharField(allow_null=True)
    time = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = Assessment
        fields = COLUMNS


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


class DeviceViewSet(viewsets.ReadOnlyModelViewSet[Device]):
    """Devices, each with the assessment of its newest reading, or null until that is scored."""

    queryset = Device.objects.none()
    serializer_class = DeviceSerializer
    lookup_field = "name"
    lookup_value_regex = r"[^\x00]+"

    def get_queryset(self) -> QuerySet[Device]:
        return devices_with_status()


class ScoreView(ReadingsBodyView):
    write_ability = Ability.SCORE

    @takes_readings
    @extend_schema(responses={200: AssessmentSerializer(many=True), 400: ErrorSerializer})
    def post(self, request: Request, key: str) -> Response:
        """Assess readings with the active model, and store nothing."""
        definition = self.machine_type.definition
        batch = check_for_scoring(self.table(), definition, self.reading_options)
        rows = score_batch(self.machine_type, batch)
        return Response([dict(zip(COLUMNS, row, strict=True)) for row in rows])
