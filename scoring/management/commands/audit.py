from typing import Any

from django.core.management.base import CommandParser

from fleet.assets.machine_types import find_type
from fleet.management.base import ProductCommand
from fleet.text.spreadsheet import write_csv
from fleet.validation.errors import InputError
from scoring.ml.evaluation.audit import RULES, audit
from scoring.training.audit_readings import examine, recent_keys
from scoring.training.device_baselines import active_head

MAX_READINGS = 200_000


class Command(ProductCommand):
    help = "Print the share of readings that each threshold rule flags, by operating point."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--type", required=True, metavar="KEY", help="the machine type")
        parser.add_argument(
            "--readings", type=int, default=20_000, metavar="N", help="how many of the newest"
        )

    def handle(self, *args: str, **options: Any) -> None:
        if not 1 <= options["readings"] <= MAX_READINGS:
            raise InputError(f"--readings takes 1 to {MAX_READINGS:,}.")
        machine_type = find_type(options["type"])
        layout, head = active_head(machine_type)
        found = examine(layout, head, recent_keys(machine_type.devices.all(), options["readings"]))
        rate = head.threshold.rate
        self.note(f"The active rule is {head.threshold.rule}.")
        write_csv(
            self.stdout,
            ["operating_point", "readings", "outside_range", "nominal", *RULES],
            (
                [label, count, round(outside, 4), rate, *(round(flagged[r], 4) for r in RULES)]
                for label, count, outside, flagged in audit(head, found, rate)
            ),
        )
