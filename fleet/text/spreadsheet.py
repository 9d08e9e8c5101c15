"""Writes CSV that is safe to open in a spreadsheet, and that reads back as it was."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from io import StringIO
from itertools import chain
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import SupportsWrite

# Text that already looks escaped is escaped again, so that reading can take one mark off.
_FORMULA = re.compile(r"'*(?:\s*[=+@-]|[\t\r])")
PIECE_LENGTH = 2**16


def write_csv(
    stream: "SupportsWrite[str]", header: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    for piece in csv_pieces(header, rows):
        stream.write(piece)


def csv_pieces(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """The file, some whole lines at a time."""
    buffer = StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    for row in chain([header], rows):
        writer.writerow(map(_cell, row))
        if buffer.tell() > PIECE_LENGTH:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    if buffer.tell():
        yield buffer.getvalue()


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return value.isoformat() if isinstance(value, datetime) else value
