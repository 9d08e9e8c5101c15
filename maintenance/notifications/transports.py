"""Hands one delivery to its receiver, or raises."""

import base64
import hmac
import json
import time
from contextlib import suppress
from socket import gaierror
from urllib.parse import unquote

import urllib3
from django.conf import settings
from django.core.mail import EmailMessage
from urllib3.exceptions import ConnectTimeoutError
from urllib3.util import Url

from maintenance.models import Delivery, Receiver
from maintenance.notifications import addresses

TIMEOUT = urllib3.Timeout(connect=5, read=10)


class RefusedError(Exception):
    """The receiver did not take the message."""


def send(delivery: Delivery) -> None:
    senders = {
        Receiver.Kind.EMAIL: _email,
        Receiver.Kind.CHAT: _chat,
        Receiver.Kind.WEBHOOK: _webhook,
    }
    senders[Receiver.Kind(delivery.receiver.kind)](delivery)


def _email(delivery: Delivery) -> None:
    if not (settings.EMAIL_HOST or settings.DEMO):
        raise RefusedError("No mail server is set. Set FORGEWATCH_EMAIL_URL and restart.")
    EmailMessage(
        delivery.subject,
        delivery.payload["data"]["text"],
        to=addresses.mailboxes(delivery.receiver.address),
        headers={
            "Message-ID": f"<{delivery.message_id}@forgewatch>",
            "Auto-Submitted": "auto-generated",
        },
    ).send()


def _chat(delivery: Delivery) -> None:
    from apprise import Apprise, NotifyFormat

    service = addresses.chat_service(delivery.receiver.address)
    service.redirects = False
    with suppress(gaierror, UnicodeError):  # Many services keep a token where a host would be.
        addresses.resolve(service.host or "")
    text = delivery.payload["data"]["text"]
    if not Apprise(service).notify(text, delivery.subject, body_format=NotifyFormat.TEXT):
        raise RefusedError(f"{service.service_name} did not take it. The server's log says why.")


def _webhook(delivery: Delivery) -> None:
    url = addresses.webhook_url(delivery.receiver.address)
    body = json.dumps(delivery.payload, sort_keys=True).encode()
    headers = {
        "Host": url.netloc or "",
        "Content-Type": "application/json",
        **_signed(delivery, body),
    }
    if url.auth:
        headers |= urllib3.make_headers(basic_auth=unquote(url.auth))
    *others, last = addresses.resolve(url.host or "")
    for address in others:
        with suppress(ConnectTimeoutError):
            return _post(address, url, headers, body)
    return _post(last, url, headers, body)


def _post(address: str, url: Url, headers: dict[str, str], body: bytes) -> None:
    """Connects to the address that was checked, as the name might lead elsewhere a second time."""
    pool = (
        urllib3.HTTPSConnectionPool(
            address, url.port or 443, server_hostname=(url.host or "").strip("[]")
        )
        if url.scheme == "https"
        else urllib3.HTTPConnectionPool(address, url.port or 80)
    )
    with pool:
        answer = pool.urlopen(
            "POST",
            url.request_uri,
            body,
            headers,
            retries=False,
            redirect=False,
            timeout=TIMEOUT,
            preload_content=False,
        )
        answer.close()
    if not 200 <= answer.status < 300:
        raise RefusedError(f"It answered with the status {answer.status}.")


def _signed(delivery: Delivery, body: bytes) -> dict[str, str]:
    """The headers of the Standard Webhooks specification."""
    message_id, timestamp = f"msg_{delivery.message_id.hex}", str(int(time.time()))
    key = base64.b64decode(delivery.receiver.secret.removeprefix("whsec_"))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
