"""Lists of what is keyed by device and time: readings and assessments."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param

from fleet.api.pagination import NewestFirst
from fleet.db import bulk
from fleet.ingest.parsing.times import EARLIEST


class SelectionSerializer(serializers.Serializer[Any]):
    device = serializers.CharField(required=False)
    since = serializers.DateTimeField(required=False, input_formats=["iso-8601", "%Y-%m-%d"])
    until = serializers.DateTimeField(
        required=False, input_formats=["iso-8601", "%Y-%m-%d"], help_text="Not included."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        for end in {"since", "until"} & attrs.keys():
            if not EARLIEST.year <= attrs[end].year < 9999:
                raise serializers.ValidationError({end: "Check the year."})
        return attrs


class PageSerializer(SelectionSerializer):
    cursor = serializers.RegexField(r"^[0-9]{1,15}_-?[0-9]{1,16}$", required=False)
    limit = serializers.IntegerField(
        min_value=1, max_value=NewestFirst.max_page_size, default=NewestFirst.page_size
    )


def page_schema(name: str, results: Any) -> Any:
    fields = {"next": serializers.CharField(allow_null=True), "results": results}
    return inline_serializer(name, fields)


def page(
    rows: QuerySet[Any, Any], request: Request, cursor: str | None, limit: int
) -> tuple[list[Any], str | None]:
    """Device by device, newest first, and the next page's URL. Rows are named tuples."""
    rows = rows.order_by("-device_id", "-time")
    found: list[Any] = []
    if cursor:  # In two steps, since one query with an OR could not seek in the primary key.
        device_id, time = map(int, cursor.split("_"))
        found += rows.filter(device=device_id, time__lt=bulk.from_microseconds(time))[: limit + 1]
        rows = rows.filter(device_id__lt=device_id)
    found += rows[: limit + 1 - len(found)]
    if len(found) <= limit:
        return found, None
    last = found[limit - 1]
    position = f"{last.device_id}_{bulk.to_microseconds(last.time)}"
    return found[:limit], replace_query_param(request.build_absolute_uri(), "cursor", position)
