"""Runs calamine with capped memory: `python -P workbook_process.py FILE MAX_BYTES MEMORY`.

Calamine holds a sheet as a full rectangle, has no limit that can be set, and aborts when memory
runs out. This answers pickled requests on standard input. It imports little, to start quickly.
"""

import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import Any
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

BYTES_PER_CELL = 32
LINES_PER_ANSWER = 100
TOO_LARGE = 3  # An exit status.


def serve(path: str, max_bytes: int) -> None:
    """Sends the sheets' names. Then, for each name and count, that many lines and an empty list."""
    workbook = CalamineWorkbook.from_path(path)
    _send(workbook.sheet_names)
    sheets: dict[str, CalamineSheet] = {}
    while True:  # Until the parent kills this process, or dies and so closes its input.
        name, count = pickle.load(sys.stdin.buffer)  # noqa: S301
        if name not in sheets:
            sheets[name] = workbook.get_sheet_by_name(name, load_merged_cells=False)
        ends = filter(None, (sheet.end for sheet in sheets.values()))
        if sum((row + 1) * (column + 1) for row, column in ends) * BYTES_PER_CELL > max_bytes:
            raise MemoryError
        lines, sent = islice(_lines(sheets[name], _percentages(path, name)), count), 0
        while some := list(islice(lines, LINES_PER_ANSWER)):
            sent += _send(some)
            if sent > max_bytes:  # A file holds a text once, however many cells have it.
                raise MemoryError
        _send([])


def _lines(
    sheet: CalamineSheet, percentages: Iterator[list[int]]
) -> Iterator[tuple[int, list[Any], int]]:
    if sheet.start is None:
        return
    shown = chain(percentages, repeat([]))
    for place, (row, columns) in enumerate(zip(sheet.iter_rows(), shown, strict=False), 1):
        if row.count("") < len(row):
            # A sheet keeps every number as a float, even a device's.
            cells: list[Any] = [int(c) if type(c) is float and c.is_integer() else c for c in row]
            for n in (column - sheet.start[1] for column in columns):
                if 0 <= n < len(cells) and type(cells[n]) in {int, float}:
                    cells[n] = float(f"{100 * cells[n]:.15g}"), "%"
            yield place, cells, 0


def _percentages(path: str, name: str) -> Iterator[list[int]]:
    """For each row, the columns that show 0.85 as 85%. Calamine gives no formats."""
    styles = b""
    if path.endswith(".xlsx"):
        with ZipFile(path) as archive, suppress(KeyError):
            styles = archive.read("xl/styles.xml")
    if re.search(rb'numFmtId="(9|10)"|formatCode="[^"]*%', styles):
        from openpyxl import load_workbook

        sheet = load_workbook(path, read_only=True, data_only=True)[name]
        sheet.reset_dimensions()
        for row in sheet.iter_rows(min_row=1, min_col=1):
            formats = (re.sub(r'"[^"]*"|\\.', "", cell.number_format or "") for cell in row)
            yield [column for column, code in enumerate(formats) if "%" in code]


def _send(answer: object) -> int:
    size = sys.stdout.buffer.write(pickle.dumps(answer))
    sys.stdout.buffer.flush()
    return size


def _cap_memory(size: int) -> None:
    if sys.platform == "linux":  # Elsewhere the limit is missing, or spares large blocks.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # The host's own limit is lower.
            resource.setrlimit(resource.RLIMIT_DATA, (size, size))


if __name__ == "__main__":
    sys.modules["numpy"] = None  # type: ignore[assignment]  # openpyxl would load it for nothing.
    _cap_memory(int(sys.argv[3]))
    try:
        serve(sys.argv[1], int(sys.argv[2]))
    except MemoryError:
        sys.exit(TOO_LARGE)
    except (CalamineError, OSError) as error:
        if "Cell limit exceeded" in str(error):
            sys.exit(TOO_LARGE)
        _send(ValueError(str(error)))
