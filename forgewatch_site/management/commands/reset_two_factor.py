from typing import Any

from django.core.management.base import CommandParser

from fleet.access import two_factor
from fleet.management.base import ProductCommand
from fleet.models import User
from fleet.validation.errors import InputError, quoted


class Command(ProductCommand):
    help = "Turn off a person's two-factor codes, when their phone is lost."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: str, **options: Any) -> None:
        if not (person := User.objects.filter(username=options["username"]).first()):
            raise InputError(f"There is no person {quoted(options['username'])}.")
        two_factor.turn_off(person)
        self.stdout.write(f"{person} now signs in without a code.")
