from concurrent.futures import ThreadPoolExecutor
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from django.db import connection
from standardwebhooks import Webhook

from fleet.ingest.parsing.options import Options
from fleet.ingest.storage.gateway import receive
from maintenance.alerts import triage
from maintenance.alerts.escalation import escalate
from maintenance.models import Alert, AlertEvent, Delivery, Notice, Receiver
from maintenance.notifications import addresses, outbox, transports
from tests.plant import actor, minutes_ago, place, reading, send, table
from tests.service import free_port

RECEIVERS = "/api/v1/receivers/"


@pytest.fixture
def hook(db, endpoint):
    return Receiver.objects.create(name="hook", kind="webhook", address=endpoint.url)


@pytest.fixture
def inbox(settings):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            self.append(
                (envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default))
            )
            return "250 OK"

    server = Controller(Inbox(), "127.0.0.1", free_port())
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = server.hostname, server.port
    server.start()
    yield server.handler
    server.stop()


def deliver():
    outbox.bundle()
    for receiver in Receiver.objects.all():
        outbox.serve(receiver.pk)


def subjects(endpoint):
    deliver()
    return [payload["data"]["subject"] for payload in endpoint.payloads]


def test_a_batch_is_one_webhook_that_the_standard_library_verifies(hook, endpoint, pump_type):
    send(pump_type, *(reading({"heat": 99}, f"pump-{n % 3}") for n in range(30)))
    deliver()
    ((headers, body),) = endpoint.calls
    payload = Webhook(hook.secret).verify(body, headers)
    assert {alert["device"] for alert in payload["data"]["alerts"]} == {
        "pump-0",
        "pump-1",
        "pump-2",
    }


def test_a_notice_waits_for_the_rest_of_its_batch(hook, endpoint, pump_type):
    send(pump_type, reading({"heat": 99}, "first"))
    receive(pump_type, table(reading({"heat": 99}, "second")), Options())
    AlertEvent.objects.update(time=minutes_ago(-0.1))  # As if both had come in one call.
    assert not subjects(endpoint)
    send(pump_type)
    AlertEvent.objects.update(time=minutes_ago(0))
    assert subjects(endpoint) == ["Machines: 2 to stop"]


def test_email_reaches_a_mail_server(inbox, pump_type, settings):
    settings.PUBLIC_URL = "https://plant.example"
    Receiver.objects.create(name="leads", address="a@example.com, b@example.com")
    send(pump_type, reading({"heat": 99}, "Kühler"))
    deliver()
    ((recipients, mail),) = inbox
    assert recipients == ["a@example.com", "b@example.com"]
    assert mail["Subject"] == "Stop alert on Kühler"
    assert "99 °C" in mail.get_content()
    assert f"https://plant.example/alerts/{Alert.objects.get().pk}/" in mail.get_content()


def test_chat_goes_through_apprise(endpoint, pump_type):
    Receiver.objects.create(name="chat", kind="chat", address=endpoint.url.replace("http", "json"))
    send(pump_type, reading({"heat": 99}, "pump"))
    deliver()
    assert [payload["title"] for payload in endpoint.payloads] == ["Stop alert on pump"]


def test_reviews_wait_for_the_digest_and_a_stop_does_not(hook, endpoint, pump_type):
    for name, heat in ("a", 85), ("b", 85), ("c", 99):
        send(pump_type, reading({"heat": heat}, name))
    assert subjects(endpoint) == ["Stop alert on c"]
    AlertEvent.objects.filter(alert__device__name="a").update(time=minutes_ago(61))
    assert subjects(endpoint)[1:] == ["Machines: 2 to review"]


@pytest.mark.parametrize(
    ("route", "notices"),
    [
        ({"site": "North"}, 1),
        ({"site": "North", "line": "2"}, 0),
        ({"stops": "never"}, 0),
        ({"is_active": False}, 0),
    ],
)
def test_routing_goes_by_location_and_band(pump_type, route, notices):
    there = place(route.get("site", ""), route.get("line", ""))
    Receiver.objects.create(name="leads", address="a@example.com", **route | there)
    pump_type.devices.create(name="pump", **place(site="North", line="1"))
    send(pump_type, reading({"heat": 99}, "pump"))
    assert Notice.objects.count() == notices


def test_only_an_ignored_stop_escalates_and_only_once(hook, endpoint, pump_type):
    Receiver.objects.update(stops="never", reviews="never")
    send(pump_type, *(reading({"heat": h}, name) for name, h in [("a", 99), ("b", 99), ("c", 85)]))
    triage.take(triage.acknowledge(actor("lead")), Alert.objects.get(device__name="b").pk)
    for age, count in (14, 0), (16, 1), (90, 1):
        Alert.objects.update(announced_at=minutes_ago(age))
        escalate()
        assert subjects(endpoint) == ["Stop alert on a is not acknowledged"] * count


def test_retries_keep_their_id_back_off_and_end_as_failed(api, signed_in, hook, endpoint, alert):
    endpoint.status = 503
    for attempt in range(1, 11):
        deliver()
        deliver()
        assert len(endpoint.calls) == attempt
        Delivery.objects.update(next_attempt_at=minutes_ago(1))
    (failed,) = api().get("/api/v1/deliveries/?state=failed").json()["results"]
    assert "503" in failed["error"]
    assert "not reaching hook" in signed_in("lead").get("/").text

    endpoint.status = 204
    api().post(f"/api/v1/deliveries/{failed['id']}/retry/")
    deliver()
    assert Delivery.objects.get().state == "sent"
    assert len({(headers["webhook-id"], body) for headers, body in endpoint.calls}) == 1
    assert "not reaching" not in signed_in("lead").get("/").text


def test_a_message_outlives_the_worker_that_was_sending_it(hook, endpoint, alert):
    Receiver.objects.update(leased_until=minutes_ago(-1))
    assert not subjects(endpoint)
    Receiver.objects.update(leased_until=minutes_ago(1))
    assert subjects(endpoint)


@pytest.mark.django_db(transaction=True)
def test_a_receiver_that_hangs_delays_no_other(hook, endpoint, other_endpoint, pump_type):
    def work():
        outbox.send_waiting()
        connection.close()

    Receiver.objects.create(name="quick", kind="webhook", address=other_endpoint.url)
    endpoint.may_answer.clear()
    send(pump_type, reading({"heat": 99}))
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(work)
        assert endpoint.was_called.wait(30)
        assert other_endpoint.was_called.wait(30)
        assert Delivery.objects.get(receiver=hook).attempts == 0
        endpoint.may_answer.set()
        sending.result()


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
    monkeypatch.setattr(transports, "_post", lambda *_: None)  # Nothing may really connect to it.
    receiver = Receiver.objects.create(
        name="x", kind=kind, address=endpoint.url.replace("http", scheme)
    )
    assert "link-local" in outbox.send_test(receiver, actor("admin")).error
    assert not endpoint.calls


def test_email_without_a_mail_server_says_what_to_set(db, settings):
    settings.EMAIL_HOST = ""
    receiver = Receiver.objects.create(name="leads", address="a@example.com")
    assert "FORGEWATCH_EMAIL_URL" in outbox.send_test(receiver, actor("admin")).error


@pytest.mark.parametrize(
    ("kind", "address"),
    [
        ("email", "a@example.com\nBcc: b@example.com"),
        ("webhook", "file:///notes"),
        ("webhook", "http://[x"),
        ("chat", "nonsense://x"),
        ("chat", "json://["),
    ],
)
def test_a_bad_address_names_its_field(api, signed_in, kind, address):
    body = {"name": "new", "kind": kind, "address": address}
    assert [*api().post(RECEIVERS, body).json()["fields"]] == ["address"]
    assert "address" in signed_in().post("/receivers/new/", body).context["form"].errors
