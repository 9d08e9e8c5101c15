from typing import Any

from django.core.management.base import CommandParser

from fleet.assets.machine_types import find_type
from fleet.management.base import ProductCommand
from fleet.validation.errors import InputError
from scoring.pipeline.export import exported


class Command(ProductCommand):
    help = "Print a type's active model as JSON, for scoring from Python with no server."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--type", required=True, metavar="KEY", help="the machine type")

    def handle(self, *args: str, **options: Any) -> None:
        version = find_type(options["type"]).model_versions.filter(is_active=True).first()
        if version is None:
            raise InputError("This type has no model yet. Run `forgewatch train` first.")
        self.stdout.write(exported(version).decode())
