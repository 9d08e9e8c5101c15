from typing import Any

from django.core.management.base import CommandParser

from fleet.assets.machine_types import find_type
from fleet.ingest.imports.devices import DevicesImporter
from fleet.management.base import ImportCommand


class Command(ImportCommand):
    help = "Add machines from a list, or update their sites and lines."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--type", metavar="KEY", help="for new machines that name no type")
        super().add_arguments(parser)

    def handle(self, *args: str, **options: Any) -> None:
        machine_type = find_type(options["type"]) if options["type"] else None
        self.run_import(DevicesImporter(machine_type), options)
