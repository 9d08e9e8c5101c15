"""The one reader of files and request bodies. Content decides the format, never a file's name."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from typing import IO, cast

from fleet.ingest.formats import delimited, json_records, text
from fleet.ingest.formats.grid import HeaderFinder
from fleet.ingest.formats.long_form import widened
from fleet.ingest.parsing.options import Options
from fleet.ingest.parsing.table import Table, joined
from fleet.ingest.parsing.vocabulary import Vocabulary
from fleet.validation.errors import InputError

GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)


@dataclass(frozen=True)
class DataFile:
    """CSV, JSON, JSON Lines, Parquet or a workbook; gzipped or not; in wide or long form."""

    stream: IO[bytes]
    vocabulary: Vocabulary
    options: Options = field(default_factory=Options)
    max_bytes: int | None = None  # Of its content, once unpacked.

    def tables(self) -> Iterator[Table]:
        return widened(self._as_written(), self._finder())

    def whole(self, max_rows: int | None = None) -> Table:
        (table,) = widened([joined(self._as_written(), max_rows)], self._finder())
        return table

    def _finder(self) -> HeaderFinder:
        return HeaderFinder(self.vocabulary, self.options)

    def _as_written(self) -> Iterator[Table]:
        try:
            stream = self._unpacked()
            start = _start_of(stream)
            if start == PARQUET:
                from fleet.ingest.formats import parquet  # PyArrow is slow to import.

                yield from parquet.tables(stream, self.max_bytes)
            elif start in WORKBOOKS:
                from fleet.ingest.formats import workbook

                yield from workbook.tables(stream, self._finder(), self.max_bytes)
            else:
                with text.opened(stream, self.options.encoding) as characters:
                    if json_records.is_json(characters):
                        yield from json_records.tables(characters)
                    else:
                        yield from delimited.tables(characters, self._finder())
        except GZIP_ERRORS as error:
            raise InputError(f"The gzip data is damaged or cut off: {error}.") from None

    def _unpacked(self) -> IO[bytes]:
        if not _start_of(self.stream).startswith(GZIP):
            return self.stream
        unpacked = cast(IO[bytes], gzip.GzipFile(fileobj=self.stream, mode="rb"))
        if self.max_bytes is None:
            return unpacked
        content = unpacked.read(self.max_bytes + 1)
        text.check_size(len(content), self.max_bytes)
        return BytesIO(content)


def _start_of(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(4)
    stream.seek(0)
    return start
