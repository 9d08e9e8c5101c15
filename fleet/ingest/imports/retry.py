"""Hands back the rows that an import could not use whole, to be mended and imported."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fleet.definitions.headers import TIME
from fleet.ingest.formats import rejected_rows
from fleet.ingest.imports.importer import Step
from fleet.ingest.parsing.checker import in_order
from fleet.ingest.parsing.columns import by_header
from fleet.ingest.parsing.layout import Layout
from fleet.ingest.parsing.options import DecimalMark, Options
from fleet.ingest.parsing.table import Quantity


def headers(layout: Layout) -> list[str]:
    return [*_data_headers(layout), *rejected_rows.HEADERS]


def rows(step: Step, layout: Layout) -> Iterator[list[object]]:
    """As the file had them, but with any time that was counted from the rows before."""
    reasons = defaultdict(list)
    for fault in in_order([*step.rejected, *step.dropped]):
        reasons[fault.row].append(": ".join(filter(None, [fault.field, fault.reason])))
    if not reasons:
        return
    columns = {header: step.table.column(header) for header in _data_headers(layout)}
    read_with = rejected_rows.written(_options(layout))
    for row, why in reasons.items():
        cells = {header: _written(column[row], layout) for header, column in columns.items()}
        if step.counted_times and (time := step.counted_times[row]):
            cells[_time_header(layout)] = time.isoformat()
        yield [*cells.values(), step.table.where(row), " ".join(why), read_with]


def _is_spaced(layout: Layout) -> bool:
    return bool(layout.options.start) and TIME not in layout.columns.headers


def _time_header(layout: Layout) -> str:
    unused = next(h for h in (TIME, "time of reading") if h not in layout.headers)
    return layout.columns.headers.get(TIME, unused)


def _data_headers(layout: Layout) -> list[str]:
    return [*layout.headers, *([_time_header(layout)] if _is_spaced(layout) else [])]


def _options(layout: Layout) -> Options:
    """All that was given or found out, since a few rows show less than the whole file."""
    options = layout.options
    column = by_header(options.column, layout.headers)
    return replace(
        options,
        start=None if _is_spaced(layout) else options.start,
        time_zone=None
        if layout.columns.zone_header or layout.site_zones
        else str(layout.read_time.zone),
        date_order=layout.read_time.order,
        decimal_mark=layout.decimal_mark,
        encoding=None,
        sheet=None,
        column=column | ({_time_header(layout): TIME} if _is_spaced(layout) else {}),
        unit=by_header(options.unit, layout.headers),
        own_units=layout.own_units,
    )


def _written(cell: object, layout: Layout) -> object:
    if type(cell) is Quantity:
        return f"{_written(cell.value, layout)} {cell.unit}"
    if isinstance(cell, float) and layout.decimal_mark == DecimalMark.COMMA:
        return str(cell).replace(".", ",")
    if cell is None or isinstance(cell, float):
        return cell
    text = str(cell.tolist() if isinstance(cell, np.ndarray) else cell)
    return text.encode(errors="replace").decode()
