from typing import Any

from fleet.ingest.parsing.vocabulary import ANY_READINGS
from fleet.ingest.proposal import propose
from fleet.management.base import FileCommand


class Command(FileCommand):
    help = "Print a machine type that fits a file of readings, to edit and give to load_type."

    def handle(self, *args: str, **options: Any) -> None:
        with self.opened(options, ANY_READINGS) as file:
            proposal = propose(file, options["file"].name)
        for remark in proposal.remarks:
            self.note(remark)
        self.stdout.write(proposal.source)
