from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from fleet.access.rest import actor_of
from fleet.api.fields import DeviceNameField, LocatedSerializer, NameField
from fleet.api.validation import validated
from fleet.models import Device
from fleet.models.roles import Ability
from fleet.validation.errors import InputError
from maintenance.api.actions import ActionSerializer
from maintenance.api.fields import MAX_ID, WITHOUT_PUT, may_conflict, past_time
from maintenance.models import Action, Alert, PlannedStop, WorkOrder
from maintenance.views.filters import WorkFilter
from maintenance.work import actions, work_orders
from maintenance.work.service import set_service


class AlertField(serializers.PrimaryKeyRelatedField[Alert]):
    def get_queryset(self) -> QuerySet[Alert]:
        return Alert.objects.visible_to(actor_of(self.context["request"]))


class WorkOrderSerializer(serializers.ModelSerializer[WorkOrder]):
    planned_by = NameField(read_only=True)
    closed_by = NameField(read_only=True)
    device = DeviceNameField()
    alert = AlertField(
        pk_field=serializers.IntegerField(min_value=1, max_value=MAX_ID),
        required=False,
        allow_null=True,
    )

    class Meta:
        model = WorkOrder
        fields = [
            "id",
            "device",
            *work_orders.PLAN,
            "alert",
            "state",
            "action",
            "planned_by",
            "closed_by",
        ]

    def create(self, validated_data: dict[str, Any]) -> WorkOrder:
        return work_orders.plan(actor=actor_of(self.context["request"]), **validated_data)

    def update(self, instance: WorkOrder, validated_data: dict[str, Any]) -> WorkOrder:
        for name in "device", "alert":
            if validated_data.pop(name, getattr(instance, name)) != getattr(instance, name):
                raise InputError(f"Its {name} cannot change. Cancel the work and plan it again.")
        return work_orders.replan(instance, **validated_data)


class ClosingSerializer(serializers.ModelSerializer[Action]):
    time = past_time()

    class Meta:
        model = Action
        fields = actions.DETAILS
        extra_kwargs = {"kind": {"required": False}, **ActionSerializer.Meta.extra_kwargs}


class WorkOrderViewSet(
    mixins.CreateModelMixin, mixins.UpdateModelMixin, viewsets.ReadOnlyModelViewSet[WorkOrder]
):
    """Work that is planned, from an alert or not."""

    queryset = WorkOrder.objects.select_related("device", "planned_by", "closed_by")
    serializer_class = WorkOrderSerializer
    filterset_class = WorkFilter
    write_ability = Ability.LOG_WORK
    http_method_names = WITHOUT_PUT

    @may_conflict(ClosingSerializer, ActionSerializer)
    @action(detail=True, methods=["post"])
    def close(self, request: Request, pk: str) -> Response:
        """Log it as done. The kind and the note are the plan's, unless given."""
        order, details = self.get_object(), validated(ClosingSerializer, request.data)
        return Response(
            ActionSerializer(work_orders.close(order, actor_of(request), **details)).data
        )

    @may_conflict(None, WorkOrderSerializer)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """Drop it from the backlog."""
        return Response(
            WorkOrderSerializer(work_orders.cancel(self.get_object(), actor_of(request))).data
        )


class PlannedStopSerializer(LocatedSerializer):
    class Meta:
        model = PlannedStop
        fields = ["id", "day", "site", "line"]


class PlannedStopViewSet(viewsets.ModelViewSet[PlannedStop]):
    """Days on which a part of the plant stands still anyway."""

    queryset = PlannedStop.objects.select_related("site", "line")
    serializer_class = PlannedStopSerializer
    write_ability = Ability.LOG_WORK
    http_method_names = WITHOUT_PUT


class ServiceChangeSerializer(serializers.Serializer[Any]):
    device = DeviceNameField()
    service = serializers.ChoiceField(Device.Service.choices)


class ServiceChangeView(APIView):
    write_ability = Ability.LOG_WORK

    @extend_schema(request=ServiceChangeSerializer, responses=ServiceChangeSerializer)
    def post(self, request: Request) -> Response:
        """Take a device out of service, retire it, or bring it back."""
        given = validated(ServiceChangeSerializer, request.data, request=request)
        set_service(actor=actor_of(request), **given)
        return Response(ServiceChangeSerializer(given).data)
