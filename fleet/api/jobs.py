from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from fleet.access.rest import actor_of
from fleet.api.errors import ErrorSerializer
from fleet.api.fields import NameField
from fleet.jobs import runner
from fleet.models import Job
from fleet.models.roles import Ability


class JobSerializer(serializers.ModelSerializer[Job]):
    requested_by = NameField(read_only=True)
    type = serializers.CharField(source="machine_type.key", allow_null=True)

    class Meta:
        model = Job
        fields = [
            "id",
            "kind",
            "type",
            "parameters",
            "requested_by",
            "created_at",
            "state",
            "progress",
            "message",
            "result",
        ]


class JobViewSet(viewsets.ReadOnlyModelViewSet[Job]):
    """Long work, such as training, with its progress."""

    queryset = Job.objects.select_related("machine_type", "requested_by")
    serializer_class = JobSerializer
    filterset_fields = ["kind", "state"]
    write_ability = Ability.RUN_JOBS

    @extend_schema(request=None, responses={200: JobSerializer, 409: ErrorSerializer})
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """Stop a job at its next step."""
        job = self.get_object()
        runner.cancel(job, actor_of(request))
        return Response(JobSerializer(job).data)
