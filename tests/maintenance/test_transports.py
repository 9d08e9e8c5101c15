"""Email, chat and webhooks. Every server is the test's own, on the loopback address."""

import json
import socket
import ssl
from base64 import b64encode
from contextlib import ExitStack, suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from select import select
from threading import Thread

import pytest
import requests
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from standardwebhooks import Webhook

from maintenance.models import Alert, Delivery, Receiver
from maintenance.notifications import addresses, outbox
from maintenance.notifications.transports import webhook
from tests.endpoint import serving
from tests.maintenance.sending import deliver
from tests.plant import actor, minutes_ago, reading, send
from tests.service import free_port

RECEIVERS = "/api/v1/receivers/"
BEHIND_PROXY = "cmms.invalid"
TOKEN = "abcdefghijklmnopqrstuvwxyz1234"


def error_of_test(kind, address):
    receiver, _ = Receiver.objects.update_or_create({"kind": kind, "address": address}, name="new")
    return outbox.send_test(receiver, actor("admin")).error


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, with a certificate that clients trust through SSL_CERT_FILE."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", BEHIND_PROXY).configure_cert(context)
    authority.cert_pem.write_to_path(file := tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    return context


@pytest.fixture
def looked_up(monkeypatch):
    """The names that the address check asks for. It finds none."""
    names = []

    def find_nothing(host, *_, **__):
        names.append(host)
        raise socket.gaierror

    monkeypatch.setattr(addresses, "getaddrinfo", find_nothing)
    return names


class Inbox(list):
    refused = ()

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address in self.refused:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        mail = message_from_bytes(envelope.content, policy=policy.default)
        self.append((envelope.rcpt_tos, mail))
        return "250 OK"


@pytest.fixture
def mail_server(db, settings):
    def start(**options):
        server = Controller(Inbox(), "127.0.0.1", free_port(), server_hostname="test", **options)
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = server.hostname, server.port
        server.start()
        running.callback(server.stop)
        return server.handler

    with ExitStack() as running:
        yield start


def test_email_reaches_a_mail_server(mail_server, pump_type, settings):
    settings.PUBLIC_URL, inbox = "https://plant.example", mail_server()
    Receiver.objects.create(name="leads", address="a@example.com, b@example.com")
    send(pump_type, reading({"heat": 99}, "Kühler"))
    deliver()
    ((recipients, mail),) = inbox
    assert recipients == ["a@example.com", "b@example.com"]
    assert mail["Subject"] == "Stop alert on Kühler"
    assert "99 °C" in mail.get_content()
    assert f"https://plant.example/alerts/{Alert.objects.get().pk}/" in mail.get_content()


def test_a_refused_recipient_is_named_and_tried_again_alone(mail_server, pump_type):
    inbox = mail_server()
    inbox.refused = ["b@example.com"]
    why = "The mail server refused b@example.com (550 No such user)."
    assert error_of_test("email", "a@example.com, b@example.com") == why
    inbox.clear()
    send(pump_type, reading({"heat": 99}))
    for _ in range(2):
        deliver()
        assert Delivery.objects.values_list("state", "error").latest("pk") == ("waiting", why)
        Delivery.objects.update(next_attempt_at=minutes_ago(1))
    inbox.refused = []
    deliver()
    assert [recipients for recipients, _ in inbox] == [["a@example.com"], ["b@example.com"]]
    assert Delivery.objects.latest("pk").state == "sent"


@pytest.mark.filterwarnings("ignore:.*(login_data|Requiring AUTH)")
@pytest.mark.parametrize("setting", ["EMAIL_USE_TLS", "EMAIL_USE_SSL"])
def test_email_goes_encrypted_and_with_a_password(mail_server, tls, settings, monkeypatch, setting):
    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given == (b"plant", b"s3cret"), handled=False)

    encryption = {
        "EMAIL_USE_TLS": {"tls_context": tls, "require_starttls": True},
        "EMAIL_USE_SSL": {"ssl_context": tls, "auth_require_tls": False},
    }
    inbox = mail_server(authenticator=check, auth_required=True, **encryption[setting])
    setattr(settings, setting, True)
    assert "530" in error_of_test("email", "a@example.com")
    settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = "plant", "wrong"
    assert "refused the user name or the password" in error_of_test("email", "a@example.com")
    settings.EMAIL_HOST_PASSWORD = "s3cret"
    assert error_of_test("email", "a@example.com") == ""
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "certificate" in error_of_test("email", "a@example.com")
    assert len(inbox) == 1


def test_email_without_a_mail_server_says_what_to_set(db, settings):
    settings.EMAIL_HOST = ""
    assert "FORGEWATCH_EMAIL_URL" in error_of_test("email", "a@example.com")


def test_chat_goes_through_apprise(endpoint, pump_type):
    Receiver.objects.create(name="chat", kind="chat", address=endpoint.url.replace("http", "json"))
    send(pump_type, reading({"heat": 99}, "pump"))
    deliver()
    assert [payload["title"] for payload in endpoint.payloads] == ["Stop alert on pump"]


@pytest.fixture
def chat_posts(monkeypatch, looked_up):
    """What Apprise would post. Nothing is sent."""
    bodies = []

    def keep(session, request, **_):
        bodies.append(request.body)
        answer = requests.Response()
        answer.status_code, answer._content = 200, b"ok"
        return answer

    monkeypatch.setattr(requests.Session, "send", keep)
    monkeypatch.setattr(socket, "getaddrinfo", addresses.getaddrinfo)
    return bodies


@pytest.mark.parametrize(
    ("address", "limit", "text_of"),
    [
        (f"discord://123456789012/{TOKEN}", 2_000, lambda post: post["content"]),
        (
            f"workflow://teams.invalid/flow/{TOKEN}",
            1_000,
            lambda post: post["attachments"][0]["content"]["body"][-1]["text"],
        ),
    ],
    ids=["Discord", "Teams"],
)
def test_a_storm_fits_one_chat_message(chat_posts, pump_type, settings, address, limit, text_of):
    settings.PUBLIC_URL = "https://plant.example"
    Receiver.objects.create(name="chat", kind="chat", address=address)
    send(pump_type, *(reading({"heat": 99}, f"cooling_water_pump_{n}") for n in range(30)))
    deliver()
    (text,) = (text_of(json.loads(body)) for body in chat_posts)
    assert limit / 2 < len(text) <= limit
    assert f"And {30 - text.count('Stop alert on')} more" in text


@pytest.mark.parametrize(
    ("address", "hosts"),
    [
        (f"slack://T1JJ3T3L2/A1BRTD4JD/{TOKEN}", []),
        (f"pover://{TOKEN}@{TOKEN}", []),
        (f"pbul://{TOKEN}", []),
        (f"pushdeer://{TOKEN}", []),
        (f"gotify://chat.invalid/{TOKEN}", ["chat.invalid"]),
    ],
)
def test_no_chat_token_is_looked_up_as_a_host(db, chat_posts, looked_up, address, hosts):
    error_of_test("chat", address)
    assert (looked_up, len(chat_posts)) == (hosts, 1)


def test_an_https_webhook_needs_a_certificate_that_is_trusted(db, tls, monkeypatch):
    with serving(tls) as endpoint:
        assert error_of_test("webhook", endpoint.url) == ""
        assert "certificate" in error_of_test(
            "webhook", endpoint.url.replace("127.0.0.1", "localhost")
        )
        monkeypatch.delenv("SSL_CERT_FILE")
        assert "certificate" in error_of_test("webhook", endpoint.url)
    ((headers, body),) = endpoint.calls
    assert Webhook(Receiver.objects.get().secret).verify(body, headers)["type"] == "test"


class Tunnel(BaseHTTPRequestHandler):
    """A proxy that leads to the test's endpoint, whatever it is asked for."""

    def do_CONNECT(self):
        if self.headers["Proxy-Authorization"] != f"Basic {b64encode(b'plant:p@ss').decode()}":
            return self.send_error(407)
        self.server.asked_for.append(self.path)
        with socket.create_connection(self.server.endpoint.server_address) as far:
            self.send_response(200)
            self.end_headers()
            other = {self.connection: far, far: self.connection}
            with suppress(ConnectionError):
                while data := (source := select(other, [], [])[0][0]).recv(65_536):
                    other[source].sendall(data)
        return None


@pytest.fixture
def proxy(tls, monkeypatch):
    with serving(tls) as endpoint, ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as server:
        server.endpoint, server.asked_for = endpoint, []
        for name in "https_proxy", "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTPS_PROXY", f"http://plant:p%40ss@127.0.0.1:{server.server_port}")
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_webhook_goes_through_the_proxy_which_alone_knows_its_name(
    db, proxy, looked_up, monkeypatch
):
    assert error_of_test("webhook", f"https://user:word@{BEHIND_PROXY}/hook") == ""
    assert proxy.asked_for == [f"{BEHIND_PROXY}:443"]
    ((headers, _),) = proxy.endpoint.calls
    assert {"authorization", "proxy-authorization"} & {*map(str.lower, headers)} == {
        "authorization"
    }
    assert "certificate" in error_of_test("webhook", "https://other.invalid/hook")
    monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.server_port}")
    assert "HTTPS_PROXY" in error_of_test("webhook", f"https://{BEHIND_PROXY}/hook")


def test_no_proxy_exempts_a_network(db, proxy, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")
    assert error_of_test("webhook", proxy.endpoint.url) == ""
    assert not proxy.asked_for


def test_a_closed_port_and_an_unknown_name_are_explained(db, settings, request):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = closed.getsockname()
        url = f"http://127.0.0.1:{settings.EMAIL_PORT}/"
        assert {error_of_test("webhook", url), error_of_test("email", "a@example.com")} == {
            "It refused the connection. Check the host and the port."
        }
    request.getfixturevalue("looked_up")
    assert "not found" in error_of_test("webhook", "http://cmms.invalid/")


@pytest.mark.parametrize(("kind", "scheme"), [("webhook", "http"), ("chat", "json")])
def test_the_test_call_reports_and_follows_no_redirect(api, endpoint, kind, scheme):
    body = {"name": "new", "kind": kind, "address": endpoint.url.replace("http", scheme)}
    url = f"{RECEIVERS}{api().post(RECEIVERS, body).json()['id']}/test/"
    assert api().post(url).json()["state"] == "sent"
    endpoint.status = 307
    assert api().post(url).json()["state"] == "failed"
    assert len(endpoint.calls) == 2


@pytest.mark.parametrize("found", ["169.254.7.7", "fe80::7", "::ffff:169.254.7.7"])
@pytest.mark.parametrize(("kind", "scheme"), [("webhook", "http"), ("chat", "json")])
def test_a_link_local_address_is_refused(db, monkeypatch, endpoint, found, kind, scheme):
    monkeypatch.setattr(addresses, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", (found, 0))])
    monkeypatch.setattr(webhook, "_post", lambda *_: None)  # Nothing may really connect to it.
    assert "link-local" in error_of_test(kind, endpoint.url.replace("http", scheme))
    assert not endpoint.calls


def test_a_link_local_address_is_not_passed_to_the_proxy(db, monkeypatch, proxy):
    monkeypatch.setattr(addresses, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", ("fe80::7", 0))])
    monkeypatch.setattr(webhook, "_post", lambda *_: None)
    assert "link-local" in error_of_test("webhook", proxy.endpoint.url)
    assert not proxy.asked_for
