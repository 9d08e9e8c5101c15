"""Reads Parquet. A list column is a waveform, whose samples never become Python objects."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fleet.errors import InputError
from fleet.ingest.table import Table


def read_parquet(path: Path) -> Table:
    try:
        table = pq.read_table(path)
    except pa.ArrowException as error:
        raise InputError(f"Cannot read this Parquet file: {error}") from None
    rows = zip(*map(_cells, table.columns), strict=True)
    headers = table.column_names
    return Table(headers, [dict(zip(headers, row, strict=True)) for row in rows])


def _cells(column: pa.Array) -> list[object]:
    if hasattr(column.type, "value_field"):
        return column.to_numpy(zero_copy_only=False).tolist()
    return column.to_pylist()
