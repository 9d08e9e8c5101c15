"""The two ways that readings arrive: from a gateway, or as a file of history."""

from collections.abc import Callable
from dataclasses import dataclass

from fleet.definitions.headers import DEVICE, TIME
from fleet.errors import InputError
from fleet.ingest import store
from fleet.ingest.columns import match_columns
from fleet.ingest.rows import Batch, Options, check_for_storing
from fleet.ingest.table import Table
from fleet.models import MachineType

ROWS_PER_TRANSACTION = 20_000  # Lets gateways and people write while a long file imports.


@dataclass(frozen=True)
class Receipt:
    tally: store.Tally
    ignored_columns: list[str]
    absent_channels: list[str]


def receive(machine_type: MachineType, table: Table, options: Options) -> Receipt:
    batch = check_for_storing(table, machine_type.definition, options)
    return _receipt(batch, store.store(machine_type, list(batch.good_rows()), is_history=False))


def import_history(
    machine_type: MachineType,
    table: Table,
    options: Options,
    *,
    dry_run: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Receipt:
    headers = match_columns(table, machine_type.definition).headers
    wanted = [(DEVICE, options.device, "--device NAME"), (TIME, options.start, "--start TIME")]
    if lacking := {f: option for f, given, option in wanted if not (given or f in headers)}:
        raise InputError(
            f"The file has no {' or '.join(lacking)} column. Give {' and '.join(lacking.values())}."
        )
    batch = check_for_storing(table, machine_type.definition, options)
    rows = list(batch.good_rows())
    if dry_run:
        return _receipt(batch, store.preview(machine_type, rows))
    tally = store.Tally()
    for start in range(0, len(rows), ROWS_PER_TRANSACTION):
        chunk = rows[start : start + ROWS_PER_TRANSACTION]
        tally += store.store(machine_type, chunk, is_history=True)
        progress(start + len(chunk), len(rows))
    return _receipt(batch, tally)


def _receipt(batch: Batch, tally: store.Tally) -> Receipt:
    tally += store.Tally(rejected=list(batch.rejected.values()))
    return Receipt(tally, batch.ignored_columns, batch.absent_channels)
