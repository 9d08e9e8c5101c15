"""The two ways that readings arrive: from a gateway, or as a file of history."""

from collections.abc import Callable
from dataclasses import dataclass

from fleet.definitions.headers import DEVICE, FAILURE, FAILURE_MODE, TIME
from fleet.ingest.checker import Checker
from fleet.ingest.importing import Counts, Importer, in_order
from fleet.ingest.options import Options
from fleet.ingest.reverting import journal_of
from fleet.ingest.rows import Row, check_for_storing, storable_rows
from fleet.ingest.store import Tally, store
from fleet.ingest.table import Source, Table
from fleet.ingest.vocabulary import readings_vocabulary
from fleet.models import MachineType


@dataclass(frozen=True)
class Receipt:
    tally: Tally
    ignored_columns: list[str]


def receive(machine_type: MachineType, table: Table, options: Options) -> Receipt:
    batch = check_for_storing(table, machine_type.definition, options)
    rows = list(batch.good_rows()) if batch.rejected else batch.rows
    tally = store(machine_type, rows, is_history=False).tally
    tally.rejected = in_order([*tally.rejected, *batch.rejected.values()])
    return Receipt(tally, batch.layout.columns.ignored)


def import_history(machine_type: MachineType, source: Source, options: Options) -> Counts:
    importer = ReadingsImporter(machine_type)
    steps = importer.steps(source, importer.survey(source, options))
    return sum((step.counts for step in steps), Counts())


class ReadingsImporter(Importer[Row]):
    required = (DEVICE, TIME)

    def __init__(self, machine_type: MachineType) -> None:
        self.machine_type = machine_type
        self.vocabulary = readings_vocabulary(machine_type.definition)

    def check(self, checker: Checker) -> list[Row]:
        return storable_rows(checker, self.machine_type.definition)

    def write(self, items: list[Row]) -> tuple[Tally, Callable[[], object]]:
        changes = store(self.machine_type, items, is_history=True)
        return changes.tally, lambda: journal_of(changes)

    def shown(self, item: Row) -> dict[str, object]:
        waveforms = {name: f"{len(data) // 4:,} samples" for name, data in item.waveforms.items()}
        fields: dict[str, object] = {DEVICE: item.device, TIME: item.time}
        if item.failure:
            fields |= {FAILURE: int(item.failure.happened), FAILURE_MODE: item.failure.mode}
        return {**fields, **item.values, **waveforms}
