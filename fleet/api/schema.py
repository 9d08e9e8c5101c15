"""Adds to the OpenAPI schema what holds for every call."""

from typing import Any

from drf_spectacular.generators import SchemaGenerator

ERROR = {
    "type": "object",
    "required": ["detail"],
    "properties": {
        "detail": {"type": "string", "description": "What is wrong, and how to mend it."},
        "fields": {"type": "object", "description": "The faults, by field."},
    },
}
ALWAYS = {
    "400": "Bad input.",
    "401": "No token, or an unknown one.",
    "403": "The role may not make this call.",
    "404": "There is no such thing.",
}
ON_WRITING = {
    "409": "The state of things does not allow it.",
    "413": "Past a stated limit.",
    "415": "The body's type or encoding is not taken.",
}


class Generator(SchemaGenerator):
    def get_schema(self, request: Any = None, public: bool = False) -> dict[str, Any]:
        schema = super().get_schema(request, public)  # type: ignore[no-untyped-call]
        schema["components"]["schemas"]["Error"] = ERROR
        content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
        for operations in schema["paths"].values():
            for method, operation in operations.items():
                for status, meaning in (ALWAYS if method == "get" else ALWAYS | ON_WRITING).items():
                    operation["responses"][status] = {"description": meaning, "content": content}
        return schema
