"""What the code takes for granted of its libraries, so that an upgrade cannot change it unseen."""

import inspect
import math

import numpy as np
import pytest
from apprise import NotifyBase
from apprise.manager_plugins import NotificationManager
from django.db import IntegrityError, connection, transaction

from fleet import bulk
from fleet.models import Reading
from forgewatch_site.celery import app
from scoring.ml.risk.conformal import conformal_cut, failures_needed
from tests.plant import LONG_AGO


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


def test_every_apprise_service_can_be_told_not_to_follow_redirects():
    sources = {
        service.__name__: inspect.getsource(inspect.getmodule(service))
        for service in NotificationManager().plugins()
    }
    callers = {name: text for name, text in sources.items() if "requests.post(" in text}
    assert hasattr(NotifyBase, "redirects")
    assert len(callers) > 50
    assert [name for name, text in callers.items() if "allow_redirects=" not in text] == []


@pytest.mark.parametrize("miss_rate", [0.02, 0.05, 0.1, 0.25])
def test_mapies_cut_keeps_the_finite_sample_bound(miss_rate):
    """A new failure falls below the k-th lowest of n with the chance k / (n + 1)."""
    for count in range(failures_needed(miss_rate), 200, 13):
        risks = np.linspace(0.01, 0.99, count)
        rank = int(np.sum(risks <= conformal_cut(risks, miss_rate)))
        allowed = math.floor(miss_rate * (count + 1) + 1e-9)
        assert allowed - 1 <= rank <= allowed, count
