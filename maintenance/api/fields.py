"""Fields and schema hints that several endpoints share."""

from collections.abc import Callable
from typing import Any, TypeVar

from drf_spectacular.utils import extend_schema
from rest_framework import serializers

from fleet.api.errors import ErrorSerializer
from maintenance.models.actions import MAX_NOTE_LENGTH, validate_has_happened

View = TypeVar("View", bound=Callable[..., Any])

MAX_ID = 2**63 - 1
WITHOUT_PUT = ["get", "post", "patch", "delete", "head", "options"]


def past_time(**options: Any) -> serializers.DateTimeField:
    return serializers.DateTimeField(
        required=False, validators=[validate_has_happened], help_text="Now, if left out.", **options
    )


def note() -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, max_length=MAX_NOTE_LENGTH)


def may_conflict(body: Any, answer: Any) -> Callable[[View], View]:
    return extend_schema(request=body, responses={200: answer, 409: ErrorSerializer})
