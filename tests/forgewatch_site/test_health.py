import logging
from datetime import timedelta

import pytest
from django.db import InternalError, OperationalError, connection
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from fleet.jobs.pending_scores import mark_unscored
from fleet.models import Job, PendingScore
from forgewatch_site.models import Heartbeat
from forgewatch_site.operations import heartbeat, logs
from tests.plant import minutes_ago, reading, send


@pytest.fixture
def workers(db):
    Heartbeat.objects.bulk_create(Heartbeat(queue, timezone.now()) for queue in heartbeat.TIMEOUTS)


def test_a_sound_installation_shows_no_banner(workers, signed_in, api):
    assert "needs attention" not in signed_in().get("/").text
    answer = api("viewer").get("/api/v1/health/")
    assert (answer.status_code, answer.json()) == (200, {"troubles": []})


def test_every_page_says_when_the_scoring_worker_has_gone(workers, signed_in, api):
    Heartbeat.objects.filter(queue="scoring").update(time=minutes_ago(2))
    for path in "/", "/fleet/", "/banner/":
        assert "Scoring has stopped" in signed_in("lead").get(path).text
    assert api("viewer").get("/api/v1/health/").status_code == 503


def test_a_worker_in_a_long_job_has_not_gone(workers):
    Heartbeat.objects.filter(queue="training").update(time=minutes_ago(60))
    assert heartbeat.absent_workers() == ["training"]
    Job.objects.create(state="running", leased_until=timezone.now() + timedelta(hours=1))
    assert heartbeat.absent_workers() == []


@pytest.mark.parametrize("is_history", [False, True])
def test_the_banner_shows_a_gateways_lag_but_not_an_imports(
    workers, signed_in, pump_type, is_history
):
    device = pump_type.devices.create(name="pump-1")
    mark_unscored([(device.pk, timezone.now())], is_history=is_history)
    PendingScore.objects.update(received_at=minutes_ago(7.1))
    assert ("Scoring is 7\xa0minutes behind" in signed_in().get("/").text) != is_history


def test_prometheus_can_read_the_metrics(workers, api, pump_type):
    send(pump_type, reading({"heat": 99}, "hot"), reading({"heat": 50}, "cool"))
    Heartbeat.objects.filter(queue="alerting").delete()
    answer = api("viewer").get("/api/v1/metrics/", HTTP_ACCEPT="text/plain;version=0.0.4")
    found = {
        (sample.name.removeprefix("forgewatch_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(answer.text)
        for sample in family.samples
    }
    assert {key for key, value in found.items() if value} == {
        ("worker_up", "scoring"),
        ("worker_up", "training"),
        ("devices", "stop"),
        ("devices", "clear"),
        ("live_alerts", "stop"),
    }
    assert found["scoring_lag_seconds",] == found["deliveries", "failed"] == 0


@pytest.mark.parametrize("path", ["/", "/admin/", "/healthz", "/api/v1/alerts/"])
@pytest.mark.parametrize(
    ("error", "status"), [(OperationalError, 503), (InternalError, 503), (RuntimeError, 500)]
)
def test_only_trouble_with_the_database_invites_a_retry(signed_in, path, error, status):
    def fail(*_):
        raise error("an inner detail")

    browser = signed_in()
    browser.raise_request_exception = False
    with connection.execute_wrapper(fail):
        answer = browser.get(path)
    assert (answer.status_code, "Retry-After" in answer) == (status, status == 503)
    assert "an inner detail" not in answer.text


def test_the_log_hides_secrets_and_gives_an_outage_one_line():
    error = OperationalError("no route to\n postgresql://me:p@ss@db/plant")
    message = f"/first-start/admin.1.sig/ with fw_{'x' * 43}"
    record = logging.makeLogRecord({"msg": message, "exc_info": (type(error), error, None)})
    assert logs.Formatter().format(record) == (
        "/first-start/***/ with fw_*** (database: no route to postgresql://***@db/plant)"
    )
