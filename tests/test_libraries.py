"""What the code takes for granted of its libraries, so that an upgrade cannot change it unseen."""

import inspect
import sqlite3
from contextlib import closing

import psycopg
import pytest
from apprise import NotifyBase
from apprise.manager_plugins import NotificationManager
from celery import Celery
from django.db import IntegrityError, connection, transaction
from kombu.exceptions import OperationalError

from fleet.db import bulk
from fleet.jobs import wake_workers
from fleet.jobs.wake_workers import Task
from fleet.models import Reading
from forgewatch_site import celery
from forgewatch_site.celery import app
from tests.durability import servers
from tests.plant import LONG_AGO
from tests.service import Installation


def test_a_commit_waits_for_the_disk(db):
    wanted = {"SHOW synchronous_commit": "on", "SHOW timezone": "UTC"}
    if connection.vendor == "sqlite":
        wanted = {"PRAGMA synchronous": 2, "PRAGMA journal_mode": "wal"}  # 2 is FULL.
    with connection.cursor() as cursor:
        for question, answer in wanted.items():
            cursor.execute(question)
            assert cursor.fetchone() == (answer,), question


def test_a_bulk_insert_belongs_to_its_transaction_and_raises_djangos_errors(db):
    row = (1, bulk.stored_time(LONG_AGO), "{}")
    with pytest.raises(IntegrityError), transaction.atomic():
        bulk.insert(Reading, ["device_id", "time", "values"], [row, row])
    assert not Reading.objects.exists()


def test_celery_takes_no_pickles_and_knows_every_scheduled_task():
    app.loader.import_default_modules()
    assert set(app.conf.accept_content) == {"json"}
    assert {entry["task"] for entry in app.conf.beat_schedule.values()} <= app.tasks.keys()


def test_psycopg_calls_a_full_disk_and_a_deadlock_operational():
    for state in "53100", "40P01":
        assert issubclass(psycopg.errors.lookup(state), psycopg.OperationalError)


@pytest.fixture
def own_redis(tmp_path, settings):
    installation = Installation(tmp_path)
    with servers.redis(installation) as server:
        settings.REDIS_URL = installation.env["REDIS_URL"]
        yield server


@pytest.fixture
def sender(tmp_path, settings, monkeypatch, request):
    """The product's Celery app, on a broker that nobody else uses."""
    wake_workers._sender.submit(int).result()  # Other tests' messages.
    settings.HOME, settings.REDIS_URL = tmp_path, ""
    if request.param == "Redis":
        request.getfixturevalue("own_redis")
    with Celery(set_as_current=False, fixups=[], changes=celery._configuration()) as own:
        monkeypatch.setattr(celery, "app", own)
        yield own


def taken(sender):
    """The ids of the waiting messages, oldest first."""
    with sender.connection_for_read() as broker:
        messages = iter(lambda: broker.default_channel.basic_get("scoring", no_ack=True), None)
        return [message.headers["id"] for message in messages]


REDIS = pytest.param("Redis", marks=pytest.mark.servers)


@pytest.mark.parametrize("sender", ["embedded", REDIS], indirect=True)
def test_a_queue_without_a_worker_keeps_only_its_newest_messages(sender, monkeypatch):
    monkeypatch.setattr(celery, "MOST_WAITING_MESSAGES", 3)
    sent = [sender.send_task(Task.READINGS.value, expires=30).id for _ in range(10)]
    assert taken(sender) == sent[-3:]


@pytest.mark.parametrize("sender", ["embedded"], indirect=True)
def test_kombu_calls_the_embedded_brokers_overrides(sender, tmp_path):
    sent = sender.send_task(Task.READINGS.value)
    assert taken(sender) == [sent.id]
    assert (tmp_path / "broker.lock").exists()
    with closing(sqlite3.connect(tmp_path / "broker.sqlite3")) as file:
        assert file.execute("PRAGMA journal_mode").fetchall() == [("wal",)]
        assert file.execute("SELECT count(*) FROM kombu_message").fetchall() == [(0,)]


@pytest.mark.parametrize("sender", [REDIS], indirect=True)
def test_a_sender_gives_up_on_a_dead_redis_and_finds_an_emptied_one(sender, request, monkeypatch):
    redis = request.getfixturevalue("own_redis")
    monkeypatch.setattr("kombu.utils.functional.sleep", lambda _: pytest.fail("It tried again."))
    sender.send_task(Task.READINGS.value)
    with sender.connection_for_write() as broker:
        options = broker.default_channel.client.connection_pool.connection_kwargs
    assert (options["socket_connect_timeout"], options["socket_timeout"]) == (1, 5)
    redis.kill()
    for _ in range(3):  # On the old connection, and on new ones.
        with pytest.raises(OperationalError):
            sender.send_task(Task.READINGS.value)
    redis.start()
    sent = sender.send_task(Task.READINGS.value)
    assert taken(sender) == [sent.id]


def test_every_apprise_service_can_be_told_not_to_follow_redirects():
    sources = {
        service.__name__: inspect.getsource(inspect.getmodule(service))
        for service in NotificationManager().plugins()
    }
    callers = {name: text for name, text in sources.items() if "requests.post(" in text}
    assert hasattr(NotifyBase, "redirects")
    assert len(callers) > 50
    assert [name for name, text in callers.items() if "allow_redirects=" not in text] == []
