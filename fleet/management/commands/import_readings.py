from typing import Any

from django.core.management.base import CommandParser

from fleet.errors import InputError
from fleet.ingest.formats import read_file
from fleet.ingest.intake import import_history
from fleet.ingest.rows import Options
from fleet.machine_types import find_type
from fleet.management.base import ReadingsFileCommand


class Command(ReadingsFileCommand):
    help = "Store a file's readings and failures as history."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--dry-run", action="store_true", help="report, but store nothing")

    def handle(self, *args: str, **options: Any) -> None:
        machine_type = find_type(options["type"])
        table = read_file(options["file"], machine_type.definition)
        receipt = import_history(
            machine_type,
            table,
            Options(options["device"], options["start"], options["date_order"]),
            dry_run=options["dry_run"],
            progress=lambda done, total: self.note(f"{done:,} of {total:,} rows done."),
        )
        tally = receipt.tally
        self.note_columns(receipt.ignored_columns, receipt.absent_channels)
        for rejection in tally.rejected:
            where = ", ".join(filter(None, [table.place(rejection.row), rejection.field]))
            self.note(f"Rejected {where}: {rejection.reason}")
        if len(tally.rejected) == len(table):
            raise InputError("The file has no usable reading, so nothing was stored.")
        self.stdout.write(
            f"{'Dry run: ' if options['dry_run'] else ''}{tally.stored} stored, "
            f"{tally.duplicates} duplicates, {tally.corrected} corrected, "
            f"{len(tally.rejected)} rejected."
        )
