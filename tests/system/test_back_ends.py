"""On the database and the broker as IT departments run them."""

import csv
import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from kombu import Connection
from kombu.exceptions import OperationalError

from forgewatch_site import celery
from tests.plant import SAMPLE
from tests.service import eventually, free_port
from tests.system import programs

pytestmark = pytest.mark.servers

LATE_SCHEDULER = """
from datetime import timedelta
from forgewatch_site.celery import app

now = app.now
app.now = lambda: now() - timedelta(seconds=45)
app.start(["beat"])
"""


def test_commands_start_together_and_export_through_pgbouncer(installation):
    with programs.pgbouncer(installation) as url, ThreadPoolExecutor() as pool:
        installation.env["DATABASE_URL"] = url
        other = pool.submit(installation.token, "viewer")
        installation.run("import_readings", SAMPLE, "--type", "cnc-mill")
        assert other.result()
        exported = installation.run("export", "readings", "--type", "cnc-mill").stdout
    rows = [list(csv.DictReader(text.splitlines())) for text in (exported, SAMPLE.read_text())]
    assert len(rows[0]) == len(rows[1])


def test_a_redis_certificate_must_be_trusted_and_name_the_host(installation, settings):
    port, certificate = free_port(), programs.Certificate(installation.folder)

    def connect(host, query=""):
        settings.REDIS_URL = f"rediss://{host}:{port}/0{query}"
        with Connection(celery._broker()["broker_url"]) as broker:
            broker.ensure_connection(max_retries=0)

    assert socket.gethostbyname("localhost") == "127.0.0.1"
    trusting = f"?ssl_ca_certs={certificate.authority}"
    with programs.tls_redis(installation, port, certificate):
        connect("127.0.0.1", trusting)
        with pytest.raises(OperationalError, match="certificate verify failed"):
            connect("127.0.0.1")
        with pytest.raises(OperationalError, match="Hostname mismatch"):
            connect("localhost", trusting)


def test_sweeps_arrive_from_a_scheduler_whose_clock_is_behind(installation):
    ask = "Job.objects.create(kind='study', attempts=3)"  # Only a sweep finds it, and gives it up.
    installation.run("shell", "--command", ask)
    with (
        psycopg.connect(installation.env["DATABASE_URL"], autocommit=True) as database,
        installation.start(["python", "-c", LATE_SCHEDULER]),
        installation.start(["forgewatch", "serve", "--only", "training"]),
    ):
        failed = "SELECT 1 FROM fleet_job WHERE state = 'failed'"
        eventually(lambda: database.execute(failed).fetchone(), seconds=60)
