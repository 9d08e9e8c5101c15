"""Writes a first type file from a few answers, for a person to refine."""

import json
import re
from itertools import count
from unicodedata import normalize

from fleet.definitions import headers
from fleet.definitions.parsing import is_reserved

HINTS = """\
# Under a channel you can also give, for example:
#   unit = "°C"
#   kind = "counter"          or "category", with values = ["A", "B"]
#   role = "operating"        if the job sets it; "age" if it grows with use
#   range = [-30, 200]        what is physically possible
#   warn = { above = 95 }     and alarm likewise"""


def draft_type(name: str, durations: dict[str, str], columns: list[str]) -> str:
    """`columns` are a file's headers. Those of device, time and failure make no channel."""
    settings = {"key": _identifier(name).replace("_", "-") or "machine", "name": name, **durations}
    parts = ["\n".join(f"{key} = {_text(text)}" for key, text in settings.items() if text), HINTS]
    taken = {headers.fold(s) for f, more in headers.COMMON_ALIASES.items() for s in (f, *more)}
    for column in columns:
        if not headers.fold(column) or headers.fold(column) in taken:
            continue
        channel = _identifier(column)
        if not channel[:1].isalpha() or is_reserved(channel) or headers.fold(channel) in taken:
            channel = next(c for n in count(1) if (c := f"channel{n}") not in taken)
        taken |= {headers.fold(column), headers.fold(channel)}
        label = f"\nlabel = {_text(column)}" if channel != column else ""
        parts.append(f"[channels.{channel}]{label}")
    return "\n\n".join(parts) + "\n"


def _identifier(text: str) -> str:
    plain = normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9]+", "_", plain)[:50].strip("_")


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # TOML's strings take JSON's escapes.
