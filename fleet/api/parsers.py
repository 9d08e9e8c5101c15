"""Request bodies, read within the stated limits."""

from collections.abc import Mapping
from typing import IO, Any

import msgspec
from rest_framework.parsers import BaseParser

from fleet.errors import InputError, TooLargeError
from fleet.ingest.formats import read_csv, read_json
from fleet.ingest.table import Table
from fleet.limits import MAX_BODY_BYTES, MAX_ROWS_PER_CALL

Context = Mapping[str, Any] | None


class LimitedParser(BaseParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Context = None
    ) -> Any:
        body = stream.read(MAX_BODY_BYTES + 1)
        if len(body) > MAX_BODY_BYTES:
            raise TooLargeError(f"A body may be {MAX_BODY_BYTES >> 20} MiB at most.")
        return self.decode(body, parser_context or {})

    def decode(self, body: bytes, context: Mapping[str, Any]) -> object:
        raise NotImplementedError


class ObjectParser(LimitedParser):
    media_type = "application/json"

    def decode(self, body: bytes, context: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return msgspec.json.decode(body, type=dict[str, Any])
        except (ValueError, RecursionError) as error:
            raise InputError(f"The body must be a JSON object: {error}.") from None


class JsonReadingsParser(LimitedParser):
    media_type = "application/json"

    def decode(self, body: bytes, context: Mapping[str, Any]) -> Table:
        return read_json(body, MAX_ROWS_PER_CALL)


class CsvReadingsParser(LimitedParser):
    media_type = "text/csv"

    def decode(self, body: bytes, context: Mapping[str, Any]) -> Table:
        return read_csv(body, context["view"].machine_type.definition, MAX_ROWS_PER_CALL)
