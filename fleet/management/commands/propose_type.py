from typing import Any

from fleet.ingest.imports.type_proposal import propose
from fleet.ingest.parsing.vocabulary import ANY_READINGS
from fleet.management.base import FileCommand


class Command(FileCommand):
    help = "Print a machine type that fits a file of readings, to edit and give to load_type."

    def handle(self, *args: str, **options: Any) -> None:
        with self.opened(options, ANY_READINGS) as file:
            proposal = propose(file, options["file"].name)
        for header, field in proposal.columns.items():
            self.note(f"Import it with --column {f'{header}={field}'!r}.")
        self.stdout.write(proposal.source)
