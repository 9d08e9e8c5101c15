from contextlib import closing
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from fleet.db.selection import Selection
from fleet.ingest.parsing.times import TimeReader
from fleet.management.base import ProductCommand
from fleet.validation.errors import InputError
from forgewatch_site.transfer import exports


class Command(ProductCommand):
    help = "Print stored data as CSV, or write it to a CSV or Parquet file."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("what", choices=list(exports.EXPORTS))
        parser.add_argument(
            "--type", metavar="KEY", help="only this machine type; readings need it"
        )
        parser.add_argument("--device", metavar="NAME", help="only this machine")
        parser.add_argument("--since", metavar="TIME", help="from this time, such as 2025-03-31")
        parser.add_argument("--until", metavar="TIME", help="before this time")
        parser.add_argument("--output", type=Path, metavar="FILE", help="a .csv or .parquet file")

    def handle(self, *args: str, **options: Any) -> None:
        read_time, output = TimeReader(timezone.get_default_timezone(), None), options["output"]
        try:
            since, until = (options[end] and read_time(options[end]) for end in ("since", "until"))
        except ValueError as error:
            raise InputError(str(error)) from None
        selection = Selection(None, options["type"], options["device"], since, until)
        file_format = "parquet" if output and output.suffix.lower() == ".parquet" else "csv"
        pieces = exports.pieces(options["what"], selection, file_format)
        with closing(pieces):  # Ends the query before the connection, should the pipe break.
            if output:
                with output.open("wb") as file:
                    file.writelines(pieces)
            else:
                for piece in pieces:
                    self.stdout.write(piece.decode(), ending="")
