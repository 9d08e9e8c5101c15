from typing import Any

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from fleet.access.rest import actor_of
from fleet.api.timeseries import SelectionSerializer
from fleet.api.validation import validated
from fleet.db.selection import Selection
from forgewatch_site.transfer import exports


class ExportSerializer(SelectionSerializer):
    what = serializers.ChoiceField(list(exports.EXPORTS))
    type = serializers.CharField(required=False, help_text="A type's key. Readings need it.")
    file = serializers.ChoiceField(list(exports.MEDIA_TYPES), default="csv")


class ExportView(APIView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # Only errors are JSON.

    @extend_schema(
        parameters=[ExportSerializer],
        responses={(200, media): OpenApiTypes.BINARY for media in exports.MEDIA_TYPES.values()},
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        """Download everything that matches, as one file."""
        query = validated(ExportSerializer, request.query_params)
        what, file_format = query.pop("what"), query.pop("file")
        return exports.download(
            exports.pieces(what, Selection(actor_of(request), **query), file_format),
            what,
            file_format,
        )
