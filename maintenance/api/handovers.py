from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from fleet.access.rest import actor_of
from fleet.api.fields import LocatedSerializer, NameField
from fleet.models import Area
from fleet.models.roles import Ability
from maintenance.api.alerts import AlertBriefSerializer
from maintenance.api.breakdowns import BreakdownSerializer
from maintenance.api.fields import past_time
from maintenance.api.reports import AREA, scope_of
from maintenance.api.work import WorkOrderSerializer
from maintenance.models import Handover
from maintenance.planning import handover


class HandoverSerializer(LocatedSerializer):
    signed_by = NameField(read_only=True)
    as_of = past_time()

    class Meta:
        model = Handover
        fields = ["id", "site", "line", "as_of", "note", "signed_by", "signed_at"]

    def create(self, validated_data: dict[str, Any]) -> Handover:
        area = Area(*(str(validated_data.pop(name) or "") for name in Area._fields))
        return handover.sign(area, actor_of(self.context["request"]), **validated_data)


class BriefingSerializer(serializers.Serializer[handover.Briefing]):
    as_of = serializers.DateTimeField(help_text="Send it back when you sign.")
    since = serializers.DateTimeField()
    previous = HandoverSerializer(allow_null=True)
    notes = HandoverSerializer(many=True, help_text="The latest from each overlapping area.")
    alerts = serializers.DictField(
        child=AlertBriefSerializer(many=True),
        help_text=f"By section: {', '.join(handover.SECTIONS)}.",
    )
    breakdowns = BreakdownSerializer(many=True)
    work = WorkOrderSerializer(many=True)


class HandoverViewSet(mixins.CreateModelMixin, viewsets.ReadOnlyModelViewSet[Handover]):
    """Signed handovers. Posting one signs it."""

    queryset = Handover.objects.select_related("site", "line", "signed_by")
    serializer_class = HandoverSerializer
    write_ability = Ability.TRIAGE

    @extend_schema(parameters=AREA, responses=BriefingSerializer)
    @action(detail=False)
    def briefing(self, request: Request) -> Response:
        """What the incoming lead must know."""
        briefing = handover.briefing(scope_of(request).area, actor_of(request))
        return Response(BriefingSerializer(briefing).data)
