from typing import TYPE_CHECKING
from urllib.parse import unquote

from maintenance.models import Delivery
from maintenance.notifications import addresses, messages
from maintenance.notifications.transports.errors import RefusedError

if TYPE_CHECKING:
    from apprise import NotifyBase

SHARE_FOR_TEXT = 0.8  # Of a service's limit. Apprise needs the rest to escape markup.


def send(delivery: Delivery) -> None:
    from apprise import Apprise, NotifyFormat, OverflowMode

    service = addresses.chat_service(delivery.receiver.address)
    service.redirects = False
    if host := server_of(service):
        addresses.check_if_known(host)
    text = delivery.payload["data"]["text"]
    if service.overflow_mode == OverflowMode.UPSTREAM:  # The URL asks for nothing else.
        service.overflow_mode = OverflowMode.TRUNCATE
        room = int(service.body_maxlen * SHARE_FOR_TEXT) - len(delivery.subject.encode())
        text = messages.shortened(delivery.payload, room)
    if not Apprise(service).notify(text, delivery.subject, body_format=NotifyFormat.TEXT):
        raise RefusedError(f"{service.service_name} did not take it. The server's log says why.")


def server_of(service: "NotifyBase") -> str | None:
    """Many services keep a token in `host`, which must not be sent to a name server.

    It is a host only if the service's URLs can have one, and Apprise does not mask it as a secret.
    """
    templates: tuple[str, ...] = service.templates
    takes_host = any("{host}" in template for template in templates)
    shown = unquote(service.url(privacy=True))  # type: ignore[no-untyped-call]
    return service.host if takes_host and service.host and service.host in shown else None
