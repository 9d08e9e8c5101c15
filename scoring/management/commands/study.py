import json
from typing import Any

from django.core.management.base import CommandParser

from fleet.assets.machine_types import find_type
from fleet.jobs import runner
from fleet.management.base import ProductCommand
from fleet.validation.errors import InputError
from scoring.training import study_job


class Command(ProductCommand):
    help = "Compare methods, and refit on fresh splits to see how stable the threshold is."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--type", required=True, metavar="KEY", help="the machine type")
        parser.add_argument("--splits", type=int, default=study_job.DEFAULT_SPLITS, metavar="N")
        parser.add_argument("--seed", type=int, default=0, metavar="N")
        parser.add_argument("--quick", action="store_true", help="skip the comparison of methods")

    def handle(self, *args: str, **options: Any) -> None:
        form = study_job.StudyForm(options)
        for name, errors in form.errors.items():
            raise InputError(f"--{name}: {errors[0]}")
        done = runner.run_here(
            study_job.STUDY, find_type(options["type"]), self.note, **form.cleaned_data
        )
        self.note(done.message)
        self.stdout.write(json.dumps(done.result, indent=2))
