from typing import Any

from django.conf import settings

from fleet.management.base import ProductCommand
from fleet.validation.errors import InputError
from forgewatch_site.operations import doctor
from forgewatch_site.operations.logs import SECRETS


class Command(ProductCommand):
    help = "Check the installation, and say what to do about each fault."

    def handle(self, *args: str, **options: Any) -> None:
        checks, faulty = dict(doctor.CHECKS), {}
        if settings.OIDC:
            from forgewatch_site.accounts.checks import sign_on

            checks["sign-on"] = sign_on
        for name, (state, text) in doctor.examine(checks):
            self.stdout.write(f"{state:<6} {name:<9} {SECRETS.sub('***', text)}")
            if state == "FAULT":
                faulty[name] = text
        if faulty:
            raise InputError(f"These need attention: {', '.join(faulty)}.")
