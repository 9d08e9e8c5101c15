from functools import cached_property
from typing import Any

from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from fleet.access.roles import Ability
from fleet.api.errors import ErrorSerializer
from fleet.api.parsers import CsvReadingsParser, JsonReadingsParser
from fleet.errors import InputError
from fleet.ingest.intake import receive
from fleet.ingest.rows import Options
from fleet.ingest.table import Table
from fleet.ingest.times import DateOrder
from fleet.machine_types import find_type
from fleet.models import MachineType

READING_SCHEMA = {
    "type": "object",
    "description": "Besides these fields, one for each channel of the machine type.",
    "properties": {
        "device": {"type": "string"},
        "time": {"type": "string", "format": "date-time"},
        "failure": {"type": "integer", "enum": [0, 1]},
        "failure_mode": {"type": "string"},
    },
    "additionalProperties": True,
}


class OptionsSerializer(serializers.Serializer[Any]):
    date_order = serializers.ChoiceField(
        [order.value for order in DateOrder], required=False, help_text="For dates like 03/04/2025."
    )


class RejectionSerializer(serializers.Serializer[Any]):
    row = serializers.IntegerField(help_text="Counts from 0.")
    field = serializers.CharField(allow_null=True)
    reason = serializers.CharField()


class ReceiptSerializer(serializers.Serializer[Any]):
    stored = serializers.IntegerField()
    duplicates = serializers.IntegerField()
    corrected = serializers.IntegerField()
    rejected = RejectionSerializer(many=True)
    ignored_columns = serializers.ListField(child=serializers.CharField(), required=False)


@extend_schema(
    parameters=[OptionsSerializer],
    request={
        "application/json": {"type": "array", "items": READING_SCHEMA},
        "text/csv": {"type": "string"},
    },
    examples=[
        OpenApiExample(
            "One reading",
            [{"device": "machine-1", "time": "2025-03-31T14:05:00Z", "a_channel": 42.5}],
            request_only=True,
        )
    ],
)
class ReadingsBodyView(APIView):
    """Takes readings of the machine type that the URL names."""

    parser_classes = [JsonReadingsParser, CsvReadingsParser]

    @cached_property
    def machine_type(self) -> MachineType:
        try:
            return find_type(self.kwargs["key"])
        except InputError as error:
            raise NotFound(str(error)) from None

    def table(self) -> Table:
        body: object = self.request.data
        if not isinstance(body, Table):
            raise InputError("The body is empty. Send a JSON array of readings, or text/csv.")
        return body

    def reading_options(self) -> Options:
        query = OptionsSerializer(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        order = query.validated_data.get("date_order")
        return Options(date_order=DateOrder(order) if order else None)


class ReadingsView(ReadingsBodyView):
    write_ability = Ability.SEND_READINGS

    @extend_schema(responses={200: ReceiptSerializer, 400: ErrorSerializer, 413: ErrorSerializer})
    def post(self, request: Request, key: str) -> Response:
        """Store readings. Good rows are kept when others are bad, and a resend is harmless."""
        receipt = receive(self.machine_type, self.table(), self.reading_options())
        ignored = {"ignored_columns": receipt.ignored_columns} if receipt.ignored_columns else {}
        return Response(ReceiptSerializer(vars(receipt.tally) | ignored).data)
