from typing import Any

from django.core.management.base import CommandParser

from fleet import jobs
from fleet.machine_types import find_type
from fleet.management.base import ProductCommand
from scoring.training import TRAINING


class Command(ProductCommand):
    help = "Train a model for a machine type. The type's first model becomes active."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--type", required=True, metavar="KEY", help="the machine type")
        parser.add_argument("--activate", action="store_true", help="replace the active model")

    def handle(self, *args: str, **options: Any) -> None:
        machine_type = find_type(options["type"])
        done = jobs.run_here(TRAINING, machine_type, self.note, activate=options["activate"])
        self.stdout.write(done.message)
