"""Imports a file of readings as history."""

from collections.abc import Callable

from fleet.definitions.headers import DEVICE, FAILURE, FAILURE_MODE, TIME
from fleet.ingest.imports.importer import Counts, Importer
from fleet.ingest.imports.undo import journal_of
from fleet.ingest.parsing.checker import Checker
from fleet.ingest.parsing.options import Options
from fleet.ingest.parsing.rows import Row, storable_rows
from fleet.ingest.parsing.table import Source
from fleet.ingest.parsing.vocabulary import readings_vocabulary
from fleet.ingest.storage.readings import Tally, store
from fleet.models import MachineType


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
