"""Reads spreadsheets: xlsx, xlsb, xls and ods."""

from collections.abc import Iterator
from itertools import dropwhile, islice
from typing import IO
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from fleet.errors import InputError, quoted
from fleet.ingest.formats import grid
from fleet.ingest.formats.text import check_size
from fleet.ingest.table import Table
from fleet.limits import MAX_WORKBOOK_BYTES


def tables(stream: IO[bytes], finder: grid.HeaderFinder, max_bytes: int | None) -> Iterator[Table]:
    try:
        if is_zipfile(stream):
            size = sum(member.file_size for member in ZipFile(stream).infolist())
            check_size(size, max_bytes or MAX_WORKBOOK_BYTES)
        stream.seek(0)
        sheet, header = _choose_sheet(CalamineWorkbook.from_filelike(stream), finder)
    except (CalamineError, BadZipFile) as error:
        raise InputError(
            f"Cannot read this as a workbook: {error}. If it is a zip archive, unpack it."
        ) from None
    return grid.tables(dropwhile(lambda line: line[0] < header.place, _lines(sheet)), finder, "row")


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
