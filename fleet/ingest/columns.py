"""Decides which column fills which field."""

import re
from dataclasses import dataclass

from fleet.definitions import Definition
from fleet.definitions.headers import TIME, fields_by_header, fold
from fleet.errors import InputError, quoted
from fleet.ingest.table import Table

_WITH_UNIT = re.compile(r"([^\[(]+)[\[(]([^\[\]()]+)[\])]\s*")


class Vocabulary:
    """The headers that one machine type understands."""

    def __init__(self, definition: Definition) -> None:
        self._fields = fields_by_header(definition)
        self.expectation = (
            f"The type {definition.key} has the columns device, time, "
            f"{', '.join(definition.channels)}. Its type file can list other names as `aliases`."
        )

    def field_of(self, header: str) -> str | None:
        return self._fields.get(fold(split_unit(header)[0])) or self._fields.get(fold(header))


@dataclass(frozen=True)
class Columns:
    headers: dict[str, str]  # By field.
    ignored: list[str]
    date_header: str | None  # Set where the date stands apart from the time of day.


def split_unit(header: str) -> tuple[str, str]:
    """A header's name, and what follows it in brackets."""
    match = _WITH_UNIT.fullmatch(header)
    return (match[1], match[2].strip()) if match else (header, "")


def match_columns(table: Table, definition: Definition) -> Columns:
    vocabulary = Vocabulary(definition)
    found: dict[str, list[str]] = {}
    ignored = []
    for header in table.headers:
        if field := vocabulary.field_of(header):
            found.setdefault(field, []).append(header)
        elif header.strip():
            ignored.append(header)

    date_header = None
    times = sorted(found.get(TIME, []), key=fold)
    if [fold(split_unit(header)[0]) for header in times] == ["date", "time"]:
        date_header, *found[TIME] = times

    for field, (header, *others) in found.items():
        if others:
            raise InputError(
                f"The columns {quoted(header)} and {quoted(others[0])} both mean {field}. "
                "Remove or rename one."
            )
        if field in definition.channels:
            _check_unit(header, definition.channels[field].unit)
    return Columns({field: headers[0] for field, headers in found.items()}, ignored, date_header)


def _check_unit(header: str, expected: str) -> None:
    unit = split_unit(header)[1]
    if unit and expected and fold(unit) != fold(expected):
        raise InputError(
            f"The column {quoted(header)} is in {unit}, but its channel is in {expected}. "
            "Convert the values, and name that unit in the header."
        )
