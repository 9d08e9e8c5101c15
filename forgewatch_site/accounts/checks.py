"""What `forgewatch doctor` checks of single sign-on."""

from collections.abc import Iterator

from fleet.access import sites
from fleet.models import User
from fleet.validation.errors import InputError
from forgewatch_site.accounts import provider
from forgewatch_site.operations.doctor import Result
from forgewatch_site.runtime.oidc_settings import configured


def sign_on() -> Iterator[Result]:
    try:
        provider.check()
    except (provider.UnreachableError, provider.BadAnswerError) as error:
        yield Result("FAULT", f"{error} Check FORGEWATCH_OIDC_ISSUER, and the firewall.")
    else:
        yield Result("ok", f"The provider answers. It must allow {provider.redirect_uri()}")
    try:
        sites.named(name for rule in configured().rules for name in rule.sites)
    except InputError as error:
        yield Result("FAULT", f"{error} Or correct FORGEWATCH_OIDC_GROUPS.")
    if not User.objects.administrators_with_password().exists():
        yield Result(
            "FAULT",
            "No administrator could sign in while the provider is down. "
            "Run `forgewatch createsuperuser`.",
        )
