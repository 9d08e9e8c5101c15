"""Finds the unit that a header states: `Oil [°C]`, `Oil, °C` or `oil_temp_c`."""

import re
from functools import lru_cache

from fleet.ingest.parsing.units import is_unit

REPEAT_MARK = re.compile(r" #\d+$")  # What the second column of one name is given.
_IN_BRACKETS = re.compile(
    r"(.+?)(?:\[([^\[\]]+)\]|\{([^{}]+)\}|\(((?:[^()]|\([^()]*\))+)\)|（([^（）]+)）)[\s_]*"  # noqa: RUF001
)
_INDEX = re.compile(r"(?:ch(?:annel)?|probe|sensor|input|no\.?|#)? ?\d+(?:, ?\d+)*", re.IGNORECASE)
_REMARK = re.compile(
    r"-|(?i:avg|average|mean|raw|.*\b(?:s/n|sn|serial|id)\b.*)|.*(?:#|: ).*"
    r"|[A-Z]{1,4}[- ]?\d{3,}\w*"
)
# By the end of a name: its unit, and for one that could be a mere letter, what the name must hold.
_ENDINGS = {
    ending: (unit, re.compile(quantity))
    for quantity, units in {
        "": "degc=°C deg_c=°C celsius=°C degf=°F deg_f=°F fahrenheit=°F bar barg bara mbar psi "
        "psig psia kpa=kPa mpa=MPa hpa=hPa rpm hz=Hz kw=kW kwh=kWh wh=Wh kv=kV pct=% percent=% "
        "mm_s=mm/s mms=mm/s in_s=in/s ips=in/s m_s=m/s m_s2=m/s² mm um=µm mils l_min=L/min "
        "lpm=L/min m3_h=m³/h m3h=m³/h gpm cfm kg kn=kN ppm amps=A volts=V hours=h hrs=h",
        "temp": "c=°C f=°F k=K",
        "curr|amp": "a=A ma=mA",
        "volt": "v=V mv=mV",
        "power": "w=W mw=MW hp",
        "press": "pa=Pa",
        "torque": "nm=Nm knm=kNm",
        "vib|acc": "g",
        "wear|time|duration": "h",
        "wear|duration": "min",
    }.items()
    for entry in units.split()
    for ending, unit in [entry.split("=") if "=" in entry else (entry, entry)]
}


@lru_cache(maxsize=4096)
def split_unit(header: str) -> tuple[str, str]:
    """A header's name, and the unit that follows it in brackets or after a comma."""
    name = REPEAT_MARK.sub("", header)
    if len(name) <= 200 and (match := _IN_BRACKETS.fullmatch(name)):
        inside = next(filter(None, match.groups()[1:])).strip()
        if _INDEX.fullmatch(inside):
            return name, ""
        if not _REMARK.fullmatch(inside):
            return match[1], inside
        name = match[1]
    before, comma, after = name.rpartition(",")
    return (before, after.strip()) if comma and is_unit(after.strip()) else (name, "")


def without_index(name: str) -> str:
    match = _IN_BRACKETS.fullmatch(name)
    return match[1] if match and _INDEX.fullmatch(next(filter(None, match.groups()[1:]))) else name


def unit_in_name(name: str) -> tuple[str, str]:
    """A name such as `oil_temp_c` without its unit, and that unit."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold())
    for length in 2, 1:
        stem, ending = "_".join(words[:-length]), "_".join(words[-length:])
        if ending in _ENDINGS and _ENDINGS[ending][1].search(stem):
            return stem, _ENDINGS[ending][0]
    return name, ""
