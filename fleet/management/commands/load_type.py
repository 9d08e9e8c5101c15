from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from fleet.assets.machine_types import load_type
from fleet.ingest.formats.text import decode
from fleet.management.base import ProductCommand


class Command(ProductCommand):
    help = "Add or update a machine type."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="the type file, in TOML")

    def handle(self, *args: str, **options: Any) -> None:
        machine_type, is_new = load_type(decode(options["file"].read_bytes()))
        self.stdout.write(f"{'Added' if is_new else 'Updated'} the type {machine_type.key}.")
