"""Reads what the lines above a header say: a time zone, a start, units, the names of tags."""

import re
from collections.abc import Sequence
from typing import Any

from fleet.definitions.headers import fold
from fleet.ingest.formats.header import Line
from fleet.ingest.parsing.table import About, as_text
from fleet.ingest.parsing.units import is_unit
from fleet.ingest.parsing.zones import WINDOWS_ZONE, ZONE

_ABOUT_ZONE = re.compile(
    r"(?:time.?zone|zeitzone|\btz\b|(?:utc|gmt).offset|(?:times|timestamps|dates)\b)"
    r"(?: ?[(\[](?:h|hrs?|hours)[)\]])?[\s:=,;]*(.*)",
    re.IGNORECASE,
)
_SETTING = re.compile(r"\W*((?:start)?.?(?:date|time))\s*[:=]?\s*(\d.*)", re.IGNORECASE)
_UNIT_OF = re.compile(r"\W*([^\W\d]{4,})[ _]units?\s*[:= ]\s*(\S+)", re.IGNORECASE)
_UNITS_LABEL = {"unit", "units", "yunitlabel"}


def read(lines: Sequence[Line]) -> About:
    rows = [[as_text(cell)[:200] for cell in cells[:10]] for _, cells, _ in lines]
    tags = _tags(rows)
    # A table of tags that all lie in one folder is one machine's.
    folders = {tag.rpartition("\\")[0] for tag in tags.values()}
    folder = folders.pop() if len(folders) == 1 else ""
    zone = next(filter(None, map(_zone, rows)), "")
    remarks = [f"The file gives its time zone as {zone}."] if zone else []
    remarks += [f"Unless one is named, the machine is the tags' folder, {folder}."] * bool(folder)
    return About(zone=zone, start=_start(rows), device=folder, tags=tags, remarks=remarks)


def units(lines: Sequence[Line], titles: Sequence[Any]) -> list[Any]:
    """A row of units whose label stands over the time; or lines like `Temperature unit: °F`."""
    labelled = (cells for _, cells, _ in lines if cells and fold(as_text(cells[0])) in _UNITS_LABEL)
    if row := next(labelled, None):
        return ["", *row[1 : len(titles)]]
    texts = (" ".join(as_text(cell)[:200] for cell in cells[:2]).strip() for _, cells, _ in lines)
    stated = {fold(m[1]): m[2] for m in map(_UNIT_OF.fullmatch, texts) if m and is_unit(m[2])}
    words = (re.findall(r"[^\W\d_]{4,}", as_text(title).casefold()) for title in titles)
    return [  # A title may shorten the word, as `Oil temp` does.
        next((unit for of, unit in stated.items() if any(map(of.startswith, own))), "")
        for own in words
    ]


def _zone(cells: list[str]) -> str:
    stated = _ABOUT_ZONE.search(" ".join(filter(None, cells)))
    if not stated:
        return ""
    if named := WINDOWS_ZONE.search(stated[1]) or ZONE.search(stated[1]):
        return named[0]
    if not (hours := re.fullmatch(r"([+-]?)(\d\d?)([.,]\d\d?)?(?: ?h\w*)?", stated[1])):
        return ""
    minutes = round(60 * float((hours[3] or "0").replace(",", ".")))
    is_offset = hours[1] or "offset" in stated[0].casefold()
    return f"UTC{hours[1] or '+'}{hours[2]}{f':{minutes:02}' * bool(minutes)}" if is_offset else ""


def _start(rows: list[list[str]]) -> str:
    settings = (_SETTING.fullmatch(" ".join(cells[:2]).strip()) for cells in rows)
    said = {fold(setting[1]).removeprefix("start"): setting[2] for setting in settings if setting}
    return (
        " ".join(said[part] for part in ("date", "time") if part in said) if "time" in said else ""
    )


def _tags(rows: list[list[str]]) -> dict[str, str]:
    for number, cells in enumerate(rows):
        if len(cells) > 1 and fold(cells[0]) == "tagname" and fold(cells[1]).endswith("tagindex"):
            return {row[1]: row[0] for row in rows[number + 1 :] if len(row) > 1}
    return {}
