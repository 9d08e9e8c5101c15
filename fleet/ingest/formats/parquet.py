"""Reads Parquet. A list column is a waveform, whose samples never become Python objects."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from fleet.errors import InputError
from fleet.ingest.formats.text import check_size
from fleet.ingest.table import BYTES_PER_TABLE, ROWS_PER_TABLE, Table, check_width


def tables(stream: IO[bytes], max_bytes: int | None) -> Iterator[Table]:
    try:
        file = pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        headers = file.schema_arrow.names
        check_width(headers)
        size = _unpacked_size(file.metadata)
        check_size(size, max_bytes)
        rows = min(ROWS_PER_TABLE, BYTES_PER_TABLE * file.metadata.num_rows // max(size, 1) + 1)
        start = 0
        for batch in file.iter_batches(rows, use_threads=False):
            records = list(zip(*map(_cells, batch.columns), strict=True))
            yield Table(headers, records, range(start, start + len(records)))
            start += len(records)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"Cannot read this Parquet file: {error}") from None


def _unpacked_size(metadata: pq.FileMetaData) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(n) for group in groups for n in range(group.num_columns))
    return sum(max(4 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)


def _cells(column: pa.Array) -> list[object]:
    if hasattr(column.type, "value_field"):
        return column.to_numpy(zero_copy_only=False).tolist()
    if pa.types.is_timestamp(column.type):
        # As text, since two times in a repeated hour of one zone would compare equal.
        zone = "UTC" if column.type.tz else None
        column = column.cast(pa.timestamp("us", zone), safe=False).cast(pa.string())
    elif pa.types.is_float32(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # 42.8, not 42.79999923706055.
    return column.to_pylist()
