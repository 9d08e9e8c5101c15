from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.parsers import JSONParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from benchmarks.baseline.models import FlatReading, PlainReading


class ReadingsView(APIView):
    parser_classes = [JSONParser]

    def post(self, request: Request, table: Any) -> Response:
        class Serializer(serializers.ModelSerializer[Any]):
            class Meta:
                model = table
                fields = "__all__"

        serializer = Serializer(data=request.data, many=True)
        serializer.is_valid(raise_exception=True)
        rows = [table(**row) for row in serializer.validated_data]
        return Response({"stored": len(table.objects.bulk_create(rows))})


urlpatterns = [
    path("api/v1/plain/", ReadingsView.as_view(), {"table": PlainReading}),
    path("api/v1/flat/", ReadingsView.as_view(), {"table": FlatReading}),
]
