"""Which addresses a receiver may have."""

from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from socket import SOCK_STREAM, gaierror, getaddrinfo
from typing import TYPE_CHECKING

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, parse_url

from fleet.validation.errors import InputError, quoted

if TYPE_CHECKING:
    from apprise import NotifyBase


def mailboxes(address: str) -> list[str]:
    found = list(dict.fromkeys(part.strip() for part in address.split(",")))
    for mailbox in found:
        try:
            validate_email(mailbox)
        except ValidationError:
            raise InputError(f"{quoted(mailbox)} is not an email address.") from None
    return found


def chat_service(address: str) -> "NotifyBase":
    from apprise import Apprise  # It loads over a hundred plugins, which few processes need.

    if service := Apprise.instantiate(address):
        return service
    raise InputError("Apprise does not know this URL. It should look like slack://… or ntfy://….")


def webhook_url(address: str) -> Url:
    try:
        url = parse_url(address)
    except LocationParseError:
        url = Url()
    if url.scheme not in {"http", "https"} or not url.host:
        raise InputError("A webhook's address should look like https://host/path.")
    return url


def resolve(host: str) -> list[str]:
    """Link-local addresses are refused, because a cloud host serves its credentials on one."""
    found = [str(entry[4][0]) for entry in getaddrinfo(host.strip("[]"), None, type=SOCK_STREAM)]
    for address in map(ip_address, found):
        mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
        if (mapped or address).is_link_local:
            raise InputError(f"{host} is a link-local address, which gets no notifications.")
    return list(dict.fromkeys(found))


def check_if_known(host: str) -> None:
    """For a call that may go through a proxy, which can know names that this server does not."""
    with suppress(gaierror):
        resolve(host)
