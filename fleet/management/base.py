"""What the product's commands share."""

from pathlib import Path

from django.core.management.base import BaseCommand, CommandParser

from fleet.errors import quoted
from fleet.ingest.times import DateOrder


class ProductCommand(BaseCommand):
    # The checks import every view and test nothing that a user can change.
    requires_system_checks = []

    def note(self, message: str) -> None:
        """Progress goes to stderr, so that stdout holds only results."""
        self.stderr.write(message, style_func=str)


class ReadingsFileCommand(ProductCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="CSV, or a JSON array")
        parser.add_argument("--type", required=True, metavar="KEY", help="the machine type")
        parser.add_argument("--device", metavar="NAME", help="for a file with no device column")
        parser.add_argument(
            "--start",
            metavar="TIME",
            help="for a file with no time column; rows are spaced by the type's cadence",
        )
        parser.add_argument(
            "--date-order",
            type=DateOrder,
            choices=list(DateOrder),
            help="for dates such as 03/04/2025",
        )

    def note_columns(self, ignored: list[str], absent: list[str]) -> None:
        if ignored:
            self.note(f"Ignored columns: {', '.join(map(quoted, ignored))}.")
        if absent:
            self.note(f"The file has no column for: {', '.join(absent)}.")
