from contextlib import suppress
from datetime import timedelta
from io import StringIO

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Sink
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.models import F

from fleet.models import Device, Job, Token
from fleet.validation.errors import InputError
from forgewatch_site.models import Heartbeat
from forgewatch_site.operations import heartbeat
from maintenance.models import Receiver
from tests.plant import minutes_ago, reading, send
from tests.service import free_port


@pytest.fixture(autouse=True)
def sound(db, monkeypatch):
    monkeypatch.setattr(heartbeat, "_written", {})
    for queue in heartbeat.TIMEOUTS:
        heartbeat.beat(queue)


def faults():
    with suppress(InputError):
        call_command("doctor", stdout=(out := StringIO()))
    lines = (line.split(maxsplit=2) for line in out.getvalue().splitlines())
    return {name: text for state, name, text in lines if state == "FAULT"}


def test_a_sound_installation_passes():
    call_command("doctor", stdout=(out := StringIO()))
    passed = [line.split()[1] for line in out.getvalue().splitlines() if line.startswith("ok")]
    assert passed == ["database", "broker", "workers", "clocks", "disk"]


def test_each_fault_comes_with_what_to_do():
    Heartbeat.objects.filter(queue="scoring").delete()
    Heartbeat.objects.filter(queue="alerting").update(time=F("time") + timedelta(seconds=8.2))
    Job.objects.create(kind="backup", state="done")
    Job.objects.update(created_at=minutes_ago(3 * 24 * 60))
    Receiver.objects.create(name="leads", address="leads@example.com")
    assert faults() == {
        "workers": "No scoring worker. Start `forgewatch serve --only scoring`.",
        "clocks": "The alerting worker is 8 s ahead of the database. Set up NTP on both.",
        "backups": "The last is 3\xa0days old. Check the workers.",
        "mail": "None is sent. Set FORGEWATCH_EMAIL_URL.",
    }
    with pytest.raises(InputError, match="workers, clocks, backups, mail"):
        call_command("doctor", stdout=StringIO())


def test_the_mail_server_is_really_called(settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    server = Controller(Sink(), "127.0.0.1", settings.EMAIL_PORT)
    server.start()
    assert faults() == {}
    server.stop()
    assert "refused" in faults()["mail"]


def test_without_the_database_the_rest_is_still_checked():
    def fail(*_):
        raise OperationalError("no route to postgresql://me:secret@db/plant")

    with connection.execute_wrapper(fail):
        found = faults()
    assert [*found] == ["database"]
    assert found["database"].startswith("no route to postgresql://***@db/plant. Check")


def test_a_silent_gateway_and_a_token_near_its_end_are_faults(pump_type, api):
    send(pump_type, reading({"heat": 20}, "pump"))
    assert faults() == {}
    Device.objects.update(gateway_seen_at=minutes_ago(60))
    assert faults()["sources"].startswith("Silent machines of pump: 1, such as pump.")
    Device.objects.update(service="out_of_service")
    api("ingest", "north")
    for days, is_fault in (8, False), (6, True), (-1, True):
        Token.objects.update(expires_at=minutes_ago(-days * 24 * 60))
        assert ("token north" in faults().get("sources", "")) == is_fault
