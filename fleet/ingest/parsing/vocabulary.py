"""What headers mean."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

from fleet.definitions import Definition
from fleet.definitions.headers import (
    COMMON_ALIASES,
    DEVICE,
    FAILURE,
    FAILURE_MODE,
    LOOSE_ALIASES,
    TIME,
    fields_by_header,
    fold,
)
from fleet.ingest.parsing.units import conversion

_IN_BRACKETS = re.compile(r"([^\[({]+)[\[({]([^\[\]{}]+)[\])}][\s_]*")
_WORD_BREAK = re.compile(r"\s+in\s+|[\s_,/:.-]+|(?=°)|(?<=[a-z])(?=[A-Z])")
_REPEAT_MARK = re.compile(r" #\d+$")  # What the second column of one name is given.
MAX_HEADER_LENGTH = 200


class Certainty(IntEnum):
    LOOSE = 0
    ALIAS = 1
    EXACT = 2


class Meaning(NamedTuple):
    field: str
    unit: str = ""
    certainty: Certainty = Certainty.ALIAS


@dataclass(frozen=True)
class Vocabulary:
    """The headers that one kind of file may have."""

    subject: str
    fields: list[str]
    aliases: Mapping[str, str]  # Fields by folded header.
    loose_aliases: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)  # Of every numeric field.
    marks: frozenset[str] = frozenset()  # Fields that only remark on a row.

    @classmethod
    def of(
        cls, subject: str, spellings: Mapping[str, tuple[str, ...]], **units: str
    ) -> "Vocabulary":
        aliases = {fold(s): name for name, others in spellings.items() for s in (name, *others)}
        loose = {s: name for s, name in _LOOSE.items() if name in spellings}
        return cls(subject, list(spellings), aliases, loose, units)

    @cached_property
    def expectation(self) -> str:
        return (
            f"{self.subject} has the columns {', '.join(self.fields)}. "
            "Say which is which with --column HEADER=FIELD."
        )

    def meaning(self, header: str) -> Meaning | None:
        if len(header) > MAX_HEADER_LENGTH:
            return None
        header = _REPEAT_MARK.sub("", header)
        name, unit = split_unit(header)
        for text, stated in (name, unit), (header, ""):
            if found := self.aliases.get(fold(text)):
                is_exact = fold(text) == fold(found)
                return Meaning(found, stated, Certainty.EXACT if is_exact else Certainty.ALIAS)
        if found := self.loose_aliases.get(fold(name)):
            return Meaning(found, unit, Certainty.LOOSE)
        return self._with_trailing_unit(header)

    def _with_trailing_unit(self, header: str) -> Meaning | None:
        """A header such as `air_temp_c` or `Time UTC`."""
        for gap in _WORD_BREAK.finditer(header):
            name, unit = fold(header[: gap.start()]), header[gap.end() :].strip()
            found = self.aliases.get(name) or self.loose_aliases.get(name, "")
            if found == TIME and fold(unit) in {"utc", "gmt", "local", "ms", "s"}:
                return Meaning(found, unit, Certainty.LOOSE)
            if unit and self.units.get(found) and conversion(unit, self.units[found]):
                return Meaning(found, unit, Certainty.LOOSE)
        return None


_LOOSE = {fold(alias): name for name, aliases in LOOSE_ALIASES.items() for alias in aliases}
ANY_READINGS = Vocabulary.of("A file of readings", COMMON_ALIASES)


@lru_cache(maxsize=256)
def readings_vocabulary(definition: Definition) -> Vocabulary:
    channels = definition.channels
    marks = [FAILURE, FAILURE_MODE, *definition.failure.flags]
    without_units = {
        fold(name.rpartition("_")[0]): name
        for name, channel in channels.items()
        if "_" in name and fold(name.rpartition("_")[2]) == fold(channel.unit)
    }
    return Vocabulary(
        f"The type {definition.key}",
        [DEVICE, TIME, *channels, *marks],
        fields_by_header(definition),
        _LOOSE | without_units,
        {name: channel.unit for name, channel in channels.items() if channel.is_numeric},
        frozenset(marks),
    )


def split_unit(header: str) -> tuple[str, str]:
    """A header's name, and what follows it in brackets."""
    match = _IN_BRACKETS.fullmatch(_REPEAT_MARK.sub("", header))
    if not match:
        return header, ""
    return match[1], "" if match[2].strip() == "-" else match[2].strip()
