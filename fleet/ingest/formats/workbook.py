"""Reads spreadsheets: xlsx, xlsb, xls and ods."""

import os
import pickle
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory
from typing import IO, Any, cast
from zipfile import BadZipFile, ZipFile

from fleet.ingest.formats import grid, workbook_process
from fleet.ingest.formats.header import SEARCHED_ROWS, Header, HeaderFinder, Line
from fleet.ingest.formats.text import check_size
from fleet.ingest.parsing.header_units import split_unit
from fleet.ingest.parsing.table import Quantity, Table
from fleet.validation.errors import InputError, TooLargeError, quoted
from fleet.validation.limits import MAX_WORKBOOK_BYTES

SPARE_MEMORY = 64 * 2**20


def tables(stream: IO[bytes], finder: HeaderFinder, max_bytes: int | None) -> Iterator[Table]:
    with _opened(stream, max_bytes or MAX_WORKBOOK_BYTES) as workbook:
        name, header = _choose_sheet(workbook, finder)
        above = [line for line in workbook.lines(name, header.place) if line[0] < header.place]
        lines = dropwhile(lambda line: line[0] < header.place, workbook.lines(name))
        for number, table in enumerate(grid.tables(above, lines, finder, "row")):
            if not (number or workbook.shows_formats):
                _check_percentages(table, finder)
            yield table


def _check_percentages(table: Table, finder: HeaderFinder) -> None:
    for header in table.headers:
        unit = finder.vocabulary.units.get(finder.field_of(header) or "")
        if "%" in {unit, split_unit(header)[1]} and finder.told(header) != "":
            numbers = [abs(cell) for cell in table.column(header) if type(cell) in {int, float}]
            if any(number % 1 for number in numbers) and max(numbers) < 2:
                raise InputError(
                    f"This kind of workbook does not tell whether 0.85 in {quoted(header)} is "
                    "shown as 85%. Save it as xlsx or CSV."
                )


@dataclass(frozen=True)
class _Workbook:
    """This end of the talk with `workbook_process`."""

    process: Popen[bytes]
    max_bytes: int
    shows_formats: bool

    def lines(self, sheet: str, count: int | None = None) -> Iterator[Line]:
        with suppress(BrokenPipeError):  # `answer` says why it has ended.
            os.write(cast(IO[bytes], self.process.stdin).fileno(), pickle.dumps((sheet, count)))
        while lines := self.answer():
            for place, cells, size in lines:
                if tuple in map(type, cells):
                    cells = [Quantity(*cell) if type(cell) is tuple else cell for cell in cells]
                yield place, cells, size

    def answer(self) -> list[Any]:
        try:
            answer = pickle.load(cast(IO[bytes], self.process.stdout))  # noqa: S301
        except (EOFError, pickle.UnpicklingError):
            if self.process.wait() not in {workbook_process.TOO_LARGE, -signal.SIGABRT}:
                raise _unreadable("its reader broke down") from None
            cells = self.max_bytes // workbook_process.BYTES_PER_CELL
            raise TooLargeError(
                f"A workbook may span {cells:,} cells, empty ones included, and hold "
                f"{self.max_bytes >> 20} MiB at most. Delete stray cells, or save it as CSV."
            ) from None
        if isinstance(answer, ValueError):
            raise _unreadable(answer)
        return answer


@contextmanager
def _opened(stream: IO[bytes], max_bytes: int) -> Iterator[_Workbook]:
    suffix, size = _suffix_and_size(stream)
    check_size(size, max_bytes)
    # Room for the rectangle, and for the filled cells, which calamine first gathers in a list.
    memory = SPARE_MEMORY + min(max_bytes + 16 * size, 4 * max_bytes)
    with TemporaryDirectory(prefix="forgewatch-") as folder:
        path = Path(folder, "workbook" + suffix)
        with path.open("wb") as copy:
            stream.seek(0)
            shutil.copyfileobj(stream, copy)
        arguments = map(str, [workbook_process.__file__, path, max_bytes, memory])
        with Popen(
            [sys.executable, "-P", *arguments],
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=os.environ | {"RUST_BACKTRACE": "0"},  # Printing one takes memory.
            start_new_session=True,  # Or Ctrl-C would make a sound file look damaged.
        ) as process:
            try:
                yield _Workbook(process, max_bytes, shows_formats=suffix == ".xlsx")
            finally:
                process.kill()


def _suffix_and_size(stream: IO[bytes]) -> tuple[str, int]:
    """Without a suffix, calamine calls an xls or ods file that is too large an unknown format."""
    if stream.read(2) != b"PK":
        return ".xls", stream.seek(0, os.SEEK_END)
    try:
        archive = ZipFile(stream)
    except (BadZipFile, RuntimeError, ValueError) as error:
        raise _unreadable(error) from None
    size = sum(member.file_size for member in archive.infolist())
    suffixes = {"content.xml": ".ods", "xl/workbook.xml": ".xlsx"}
    return next((suffixes[name] for name in archive.namelist() if name in suffixes), ""), size


def _unreadable(cause: object) -> InputError:
    return InputError(f"Cannot read this as a workbook: {cause}.")


def _choose_sheet(workbook: _Workbook, finder: HeaderFinder) -> tuple[str, Header]:
    wanted, names = finder.options.sheet, workbook.answer()
    if wanted and wanted not in names:
        raise InputError(f"--sheet: the sheets are {', '.join(map(quoted, names))}.")
    found = {
        name: finder.find(list(workbook.lines(name, SEARCHED_ROWS)))
        for name in ([wanted] if wanted else names)
    }
    if not found:
        raise InputError("The workbook has no sheet.")
    name, header = max(found.items(), key=lambda pair: pair[1].merit)
    finder.checked(header)
    alike = [quoted(n) for n, h in found.items() if h.place and h.merit[0] == header.merit[0]]
    if len(alike) > 1:
        raise InputError(f"The sheets {', '.join(alike)} all hold a table. Pick one with --sheet.")
    return name, header
