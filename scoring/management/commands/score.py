from typing import Any

from fleet.ingest.formats import read_file
from fleet.ingest.rows import Options, check_for_scoring
from fleet.machine_types import find_type
from fleet.management.base import ReadingsFileCommand
from fleet.spreadsheet import write_csv
from scoring.trial import COLUMNS, score_batch


class Command(ReadingsFileCommand):
    help = "Print an assessment for each reading of a file, as CSV. Nothing is stored."

    def handle(self, *args: str, **options: Any) -> None:
        machine_type = find_type(options["type"])
        batch = check_for_scoring(
            read_file(options["file"], machine_type.definition),
            machine_type.definition,
            Options(options["device"], options["start"], options["date_order"]),
        )
        assessments = score_batch(machine_type, batch)
        self.note_columns(batch.ignored_columns, batch.absent_channels)
        if batch.rejected:
            self.note(f"{len(batch.rejected):,} rows are bad; their `reason` says why.")
        write_csv(self.stdout, COLUMNS, assessments)
