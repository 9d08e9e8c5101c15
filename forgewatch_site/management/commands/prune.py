from typing import Any

from django.core.management.base import CommandParser

from fleet.management.base import ProductCommand
from fleet.validation.errors import InputError
from forgewatch_site.operations import retention


class Command(ProductCommand):
    help = "Delete old readings, but keep alerts' evidence and the run-up to failures."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--keep-days", type=int, required=True, metavar="N")
        parser.add_argument("--dry-run", action="store_true", help="count, but delete nothing")

    def handle(self, *args: str, **options: Any) -> None:
        if not 1 <= options["keep_days"] <= retention.MAX_DAYS:
            raise InputError(f"--keep-days must be from 1 to {retention.MAX_DAYS}.")
        count = retention.prune(options["keep_days"], dry_run=options["dry_run"])
        self.stdout.write(
            f"{'Would delete' if options['dry_run'] else 'Deleted'} {count} readings."
        )
