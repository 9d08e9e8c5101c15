"""Reads CSV and JSON into a Table."""

import csv
import json
from collections.abc import Iterator
from io import StringIO
from itertools import chain, islice
from pathlib import Path

from charset_normalizer import from_bytes

from fleet.definitions import Definition
from fleet.errors import InputError, TooLargeError
from fleet.ingest.columns import Vocabulary
from fleet.ingest.table import Table

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 50


def read_file(path: Path, definition: Definition) -> Table:
    if path.suffix.lower() == ".parquet":
        from fleet.ingest.parquet import read_parquet

        return read_parquet(path)
    content = path.read_bytes()
    if path.suffix.lower() == ".json":
        return read_json(content)
    return read_csv(content, definition)


def read_json(content: bytes, max_rows: int | None = None) -> Table:
    try:
        records = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"This is not valid JSON: {error}.") from None
    if not isinstance(records, list):
        raise InputError("Send a JSON array of readings, even for just one: [{...}].")
    _check_length(len(records), max_rows)
    malformed = {
        row: "A reading must be a JSON object."
        for row, record in enumerate(records)
        if not isinstance(record, dict)
    }
    for row in malformed:
        records[row] = {}
    return Table(list(dict.fromkeys(chain.from_iterable(records))), records, malformed=malformed)


def read_csv(content: bytes, definition: Definition, max_rows: int | None = None) -> Table:
    text = decode(content)
    separator, title_lines = _find_header(text, Vocabulary(definition))
    rows = _filled_rows(text, separator, title_lines)
    _, headers = next(rows)
    records, lines, malformed = [], [], {}
    for row, (line, cells) in enumerate(rows):
        _check_length(row + 1, max_rows)
        if "".join(cells[len(headers) :]).strip():
            malformed[row] = f"It has {len(cells)} cells, but the header has {len(headers)}."
        records.append(dict(zip(headers, cells, strict=False)))
        lines.append(line)
    return Table(headers, records, lines, malformed)


def decode(content: bytes) -> str:
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise InputError("This is not a text file. Save it as UTF-8.")
    return str(match)


def _find_header(text: str, vocabulary: Vocabulary) -> tuple[str, int]:
    """The separator and the line that together name the most fields."""
    best = (0, SEPARATORS[0], 0)
    for number, line in enumerate(islice(StringIO(text, newline=""), HEADER_SEARCH_LINES)):
        for separator in SEPARATORS:
            cells = line[: csv.field_size_limit()].split(separator)
            known = len({vocabulary.field_of(cell.strip().strip('"')) for cell in cells} - {None})
            if known > best[0]:
                best = (known, separator, number)
    if not best[0]:
        raise InputError(f"Found no CSV header. {vocabulary.expectation}")
    return best[1:]


def _filled_rows(text: str, separator: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    lines = islice(StringIO(text, newline=""), skip, None)
    # Strict, because an unclosed quote would otherwise swallow the rest of the file in silence.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = skip + 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Cannot read line {line} as CSV: {error}. Check its quotes.") from None


def _check_length(rows: int, max_rows: int | None) -> None:
    if max_rows is not None and rows > max_rows:
        raise TooLargeError(f"One call takes {max_rows:,} rows at most. Send smaller batches.")
