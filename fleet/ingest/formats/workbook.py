"""Reads spreadsheets: xlsx, xlsb, xls and ods."""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import dropwhile, islice
from typing import IO
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from fleet.errors import InputError, TooLargeError, quoted
from fleet.ingest.formats import grid
from fleet.ingest.formats.text import check_size
from fleet.ingest.table import Table
from fleet.limits import MAX_WORKBOOK_BYTES

BYTES_PER_CELL = 32
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,7})(\d{1,10})"[^<>/]{0,150}>')


def tables(stream: IO[bytes], finder: grid.HeaderFinder, max_bytes: int | None) -> Iterator[Table]:
    try:
        if is_zipfile(stream):
            _check_fits(ZipFile(stream), max_bytes or MAX_WORKBOOK_BYTES)
        stream.seek(0)
        sheet, header = _choose_sheet(CalamineWorkbook.from_filelike(stream), finder)
    except (CalamineError, BadZipFile, RuntimeError) as error:
        raise InputError(
            f"Cannot read this as a workbook: {error}. If it is a zip archive, unpack it."
        ) from None
    return grid.tables(dropwhile(lambda line: line[0] < header.place, _lines(sheet)), finder, "row")


def _check_fits(archive: ZipFile, max_bytes: int) -> None:
    """Calamine holds a sheet as a full rectangle, so one far-off cell would exhaust memory."""
    check_size(sum(member.file_size for member in archive.infolist()), max_bytes)
    for name in (name for name in archive.namelist() if "worksheets/" in name):
        columns, rows, rest = 0, 0, b""
        with archive.open(name) as sheet:
            while block := sheet.read(2**20):
                if found := _FILLED_CELL.findall(rest + block):
                    letters, numbers = map(set, zip(*found, strict=True))
                    columns = max(columns, *map(_column_number, letters))
                    rows = max(rows, *map(int, numbers))
                rest = block[-200:]
        if columns * rows * BYTES_PER_CELL > max_bytes:
            raise TooLargeError(
                f"A sheet spans {rows:,} rows and {columns:,} columns, which is too many cells. "
                "Delete stray cells, or save it as CSV."
            )


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _choose_sheet(
    workbook: CalamineWorkbook, finder: grid.HeaderFinder
) -> tuple[CalamineSheet, grid.Header]:
    wanted, names = finder.options.sheet, workbook.sheet_names
    if wanted and wanted not in names:
        raise InputError(f"--sheet: the sheets are {', '.join(map(quoted, names))}.")
    found = []
    for name in [wanted] if wanted else names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        found.append((sheet, finder.find(list(islice(_lines(sheet), grid.SEARCHED_ROWS)))))
    if not found:
        raise InputError("The workbook has no sheet.")
    sheet, header = max(found, key=lambda pair: pair[1].merit)
    finder.checked(header)
    alike = [quoted(s.name) for s, h in found if h.place and h.merit[0] == header.merit[0]]
    if len(alike) > 1:
        raise InputError(f"The sheets {', '.join(alike)} all hold a table. Pick one with --sheet.")
    return sheet, header


def _lines(sheet: CalamineSheet) -> Iterator[grid.Line]:
    if sheet.start is None:
        return
    for place, row in enumerate(sheet.iter_rows(), 1):
        if any(cell != "" for cell in row):
            # A sheet keeps every number as a float, even a device's.
            cells = [int(c) if type(c) is float and c.is_integer() else c for c in row]
            yield place, cells, 0
