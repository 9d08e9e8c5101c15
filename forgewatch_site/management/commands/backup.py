from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from fleet.management.base import ProductCommand
from forgewatch_site.operations.backup import back_up


class Command(ProductCommand):
    help = "Write everything, models included, to one file. The service may keep running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="a file that does not exist yet")

    def handle(self, *args: str, **options: Any) -> None:
        back_up(options["file"], self.note)
        self.stdout.write(f"Backed up to {options['file']}.")
