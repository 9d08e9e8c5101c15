"""Finds the time zone that an option, a header or a file's preamble names."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from django.utils.timezone import get_default_timezone

from fleet.validation.errors import InputError, quoted

SiteZones = Callable[[Collection[str]], Mapping[str, str]]  # Zones' names, by device.

_OFFSET = re.compile(r"(?:UTC|GMT|Z|(?=[+-]))(?:\s*([+-])(\d\d?)(?::?([0-5]\d))?)?", re.IGNORECASE)
ZONE = re.compile(
    r"(?<![A-Za-z])(?:"
    r"(?:Africa|America|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|US)/[\w/+-]+"
    r"|(?i:UTC|GMT)(?:\s*[+−-]\d\d?(?::?[0-5]\d)?)?"
    r"|[+-]\d\d:[0-5]\d"
    r"|(?:[ABCEHIJKMNP]|A[CEKW]|NZ|SA|[CEW]E)[SD]T|[CEW]ET|MES?Z"
    r"|(?:\w+\.? ){1,2}(?:Standard|Daylight|Summer) Time|(?:Eastern|Central|Mountain|Pacific) Time"
    r")(?![A-Za-z])"
)
# As Windows names a zone. The offset is only that of its winter.
WINDOWS_ZONE = re.compile(r"\((?:UTC|GMT)[+-][\d:]+\) [A-Z][a-z][\w ,&]*")


def find_zone(name: str) -> tzinfo | None:
    """By a name such as Europe/Berlin, or a fixed offset such as UTC+1."""
    with suppress(KeyError, ValueError, OSError):
        if match := _OFFSET.fullmatch(name.replace("−", "-")):
            offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
            return timezone(-offset if match[1] == "-" else offset)
        return ZoneInfo(name)
    return None


def stated_zone(name: str) -> tzinfo | None:
    """As a file names it. EST is a zone to the library, but people write it all year round."""
    return None if re.fullmatch(r"[A-Z]+[SD]T", name) else find_zone(name)


def choose_zone(option: str | None, time_header: str, preamble: str) -> tzinfo | None:
    """For times without an offset: the first of these that names one."""
    time_header = re.sub(r"_[a-z]{3,4}\b", lambda ending: ending[0].upper(), time_header)
    in_header = WINDOWS_ZONE.search(time_header) or ZONE.search(time_header)
    if option:
        zone = find_zone(option)
        problem = f"--time-zone: {quoted(option)} is no zone such as Europe/Berlin or UTC+1."
    elif stated := in_header[0] if in_header else preamble:
        zone = stated_zone(stated)
        problem = f"The file's times are in {quoted(stated)}, which is not one zone. "
        problem += "Give --time-zone."
    else:
        return None
    if zone is None:
        raise InputError(problem)
    return _plain(zone)


def plant_zone() -> tzinfo:
    return _plain(get_default_timezone())


def _plain(zone: tzinfo) -> tzinfo:
    return UTC if str(zone) == "UTC" else zone
