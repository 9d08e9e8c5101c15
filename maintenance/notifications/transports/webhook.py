import base64
import hmac
import json
import time
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import urllib3
from requests.utils import get_environ_proxies, prepend_scheme_if_needed, select_proxy
from urllib3.exceptions import ConnectTimeoutError
from urllib3.util import Url, parse_url

from maintenance.models import Delivery
from maintenance.notifications import addresses
from maintenance.notifications.transports.errors import RefusedError

ONE_PLAIN_TRY: dict[str, Any] = {
    "retries": False,
    "redirect": False,
    "timeout": urllib3.Timeout(connect=5, read=10),
    "preload_content": False,
}


def send(delivery: Delivery) -> None:
    url = addresses.webhook_url(delivery.receiver.address)
    body = json.dumps(delivery.payload, sort_keys=True).encode()
    headers = {
        "Host": url.netloc or "",
        "Content-Type": "application/json",
        **_signed(delivery, body),
    }
    if url.auth:
        headers |= urllib3.make_headers(basic_auth=unquote(url.auth))
    url = url._replace(auth=None, fragment=None)
    if proxy := _proxy_for(url):
        addresses.check_if_known(url.host or "")
        return _post_through(proxy, url, headers, body)
    *others, last = addresses.resolve(url.host or "")
    for address in others:
        with suppress(ConnectTimeoutError):
            return _post(address, url, headers, body)
    return _post(last, url, headers, body)


def _proxy_for(url: Url) -> Url | None:
    """By the rules of Requests, which chat messages follow too."""
    proxy = select_proxy(url.url, get_environ_proxies(url.url))
    return parse_url(prepend_scheme_if_needed(proxy, "http")) if proxy else None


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
        _check(pool.urlopen("POST", url.request_uri, body, headers, **ONE_PLAIN_TRY))


def _post_through(proxy: Url, url: Url, headers: dict[str, str], body: bytes) -> None:
    sign_in = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth) if proxy.auth else None)
    with urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=sign_in) as manager:
        _check(manager.urlopen("POST", url.url, body=body, headers=headers, **ONE_PLAIN_TRY))


def _check(answer: urllib3.BaseHTTPResponse) -> None:
    answer.close()
    if not 200 <= answer.status < 300:
        advice = " Use the address that it redirects to." if answer.get_redirect_location() else ""
        raise RefusedError(f"It answered with the status {answer.status}.{advice}")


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
