from typing import Any

from rest_framework.serializers import Serializer


def validated(serializer: type[Serializer[Any]], data: Any, **context: Any) -> dict[str, Any]:
    given = serializer(data=data, context=context)
    given.is_valid(raise_exception=True)
    return dict(given.validated_data)
