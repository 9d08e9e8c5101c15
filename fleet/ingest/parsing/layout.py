"""Looks through a whole file for what no single row can tell, before anything is stored."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, tzinfo

from django.utils import timezone

from fleet.definitions.headers import DEVICE, TIME
from fleet.ingest.parsing.columns import Columns, check_options_fit, match_columns
from fleet.ingest.parsing.numbers import MarkEvidence
from fleet.ingest.parsing.options import DecimalMark, Options
from fleet.ingest.parsing.table import Table, check_width
from fleet.ingest.parsing.times import OrderEvidence, TimeReader, find_zone
from fleet.ingest.parsing.units import SAME, conversion
from fleet.ingest.parsing.vocabulary import Vocabulary
from fleet.validation.errors import InputError, quoted


@dataclass(frozen=True)
class Layout:
    vocabulary: Vocabulary
    options: Options
    headers: list[str]
    columns: Columns
    rows: int
    read_time: TimeReader
    decimal_mark: DecimalMark | None

    @property
    def absent(self) -> list[str]:
        """The fields of substance that no column fills."""
        known = {DEVICE, TIME, *self.vocabulary.marks, *self.columns.headers}
        return [field for field in self.vocabulary.fields if field not in known]

    def remarks(self) -> list[str]:
        """Whatever was assumed or left out, so that nothing is misread in silence."""
        headers, units = self.columns.headers, self.columns.units
        renamed = [f"{quoted(h)} as {field}" for field, h in headers.items() if h != field]
        converted = [
            f"{field} from {units[field]} to {wanted}"
            for field, wanted in self.vocabulary.units.items()
            if conversion(units.get(field, ""), wanted) != SAME
        ]
        lists = {
            "Read": renamed,
            "Converted": converted,
            "Ignored columns:": list(map(quoted, self.columns.ignored)),
            "The file has no column for:": self.absent,
        }
        return [f"{title} {', '.join(items)}." for title, items in lists.items() if items]

    def require_a_channel(self) -> None:
        if self.headers and self.columns.headers.keys() <= {DEVICE, TIME, *self.vocabulary.marks}:
            raise InputError(f"No column is a channel. {self.vocabulary.expectation}")

    def require(self, *fields: str) -> None:
        stand_ins = {
            DEVICE: (self.options.device, "--device NAME"),
            TIME: (self.options.start, "--start TIME"),
        }
        lacking = {
            field: option
            for field in fields
            for given, option in [stand_ins[field]]
            if not (given or field in self.columns.headers)
        }
        if lacking:
            raise InputError(
                f"The file has no {' or '.join(lacking)} column. "
                f"Give {' and '.join(lacking.values())}, or point to one with --column."
            )


def survey(tables: Iterable[Table], vocabulary: Vocabulary, options: Options) -> Layout:
    headers: dict[str, None] = {}
    columns, rows = Columns({}, {}, [], None), 0
    orders, marks = OrderEvidence(), MarkEvidence()
    orders.add([options.start])
    for table in tables:
        if not headers.keys() >= set(table.headers):
            headers |= dict.fromkeys(table.headers)
            check_width(headers)
            columns = match_columns(list(headers), vocabulary, options)
        rows += len(table)
        for header in filter(None, [columns.date_header, columns.headers.get(TIME)]):
            orders.add(table.column(header))
        for field in vocabulary.units.keys() & columns.headers:
            marks.add(table.column(columns.headers[field]))
    check_options_fit(list(headers), options)
    for field, option, given in (
        (DEVICE, "--device", options.device),
        (TIME, "--start", options.start),
    ):
        if given and field in columns.headers:
            raise InputError(
                f"The file has a {field} column, {quoted(columns.headers[field])}. "
                f"Leave out {option}, or ignore that column with --column."
            )
    read_time = TimeReader(_zone(columns, options), options.date_order or orders.order)
    mark = options.decimal_mark or marks.mark
    return Layout(vocabulary, options, list(headers), columns, rows, read_time, mark)


def _zone(columns: Columns, options: Options) -> tzinfo:
    if options.time_zone:
        if zone := find_zone(options.time_zone):
            return zone
        raise InputError(
            f"--time-zone: {quoted(options.time_zone)} is no zone such as Europe/Berlin or UTC+1."
        )
    stated = columns.units.get(TIME, "")
    named = find_zone(stated) if stated else None
    if named is None and re.fullmatch(r"[A-Z]{1,3}[SD]T", stated):
        raise InputError(f"{stated}, in the time's header, is not one zone. Give --time-zone.")
    zone = named or timezone.get_default_timezone()
    return UTC if str(zone) == "UTC" else zone
