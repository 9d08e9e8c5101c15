"""The names under which a reading's fields may arrive."""

import re
import unicodedata
from functools import lru_cache

from fleet.definitions.schema import Definition

DEVICE, TIME, FAILURE, FAILURE_MODE = "device", "time", "failure", "failure_mode"
COMMON_ALIASES: dict[str, tuple[str, ...]] = {
    DEVICE: ("device id", "device name", "machine", "machine id", "asset", "asset id"),
    TIME: ("timestamp", "datetime", "date"),
    FAILURE: ("machine failure", "failed"),
    FAILURE_MODE: ("failure type",),
}
# Weaker hints, which count only where a file has no better column.
LOOSE_ALIASES = {
    DEVICE: (
        *("machine name", "machine no", "asset name", "equipment", "equipment id", "system"),
        *("serial number", "serial no", "unit id", "unit number", "engine", "engine id"),
    ),
    TIME: (
        *("ts", "time of day", "measured at", "recorded at", "event time", "sample time"),
        *("date and time", "time string", "last changed", "source timestamp", "zeit", "datum"),
        *("uhrzeit", "zeitstempel"),
    ),
    FAILURE: ("is failure", "breakdown"),
    FAILURE_MODE: ("failure cause", "fault type", "diagnostic", "diagnosis"),
}


@lru_cache(maxsize=4096)
def fold(header: str) -> str:
    """A header without its case, spacing or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


def fields_by_header(definition: Definition) -> dict[str, str]:
    """Each folded header, and the field that it fills. Raises ValueError if two would clash."""
    spellings = {
        **{field: [field] for field in COMMON_ALIASES},
        **{flag: [flag] for flag in definition.failure.flags},
    }
    spellings[FAILURE] += definition.failure.aliases
    for name, channel in definition.channels.items():
        names = [channel.label, *channel.aliases]
        spellings[name] = [name, *names, *(f"{other} {channel.unit}" for other in names)]

    fields: dict[str, str] = {}
    for field, headers in spellings.items():
        for header in filter(fold, headers):
            if (other := fields.setdefault(fold(header), field)) != field:
                raise ValueError(f"the header {header!r} would mean both {other} and {field}")
    common = {fold(alias): field for field, aliases in COMMON_ALIASES.items() for alias in aliases}
    return common | fields
