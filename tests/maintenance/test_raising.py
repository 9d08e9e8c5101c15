import pytest
from django.db import IntegrityError

from fleet.ingest.imports.readings import import_history
from fleet.ingest.parsing.options import Options
from maintenance.alerts import triage
from maintenance.models import Alert
from tests.plant import LONG_AGO, OVERSTRAINED, actor, minutes_ago, reading, send, table


def heat(value, age=0):
    return reading({"heat": value}, time=minutes_ago(age))


def history_of(alert):
    return [event.kind for event in alert.events.all()]


def test_an_alert_keeps_its_evidence(trained_mill_type):
    send(trained_mill_type, reading(OVERSTRAINED))
    alert = Alert.objects.get(kind="health", band="stop", state="open")
    assert alert.evidence["reading"] == OVERSTRAINED
    assert alert.evidence["model_version"] == trained_mill_type.model_versions.get().pk
    assert alert.evidence["risk"] > alert.evidence["stop_threshold"]


def test_clear_readings_raise_nothing(pump_type):
    send(pump_type, heat(20))
    assert not Alert.objects.exists()


def test_repeats_and_recovery_leave_one_acknowledged_alert(pump_type):
    send(pump_type, heat(99, age=5), heat(98, age=4))
    triage.take(triage.acknowledge(actor("lead")), Alert.objects.get().pk)
    for value in 97, 85, 20:
        send(pump_type, heat(value))
    alert = Alert.objects.get(state="acknowledged", acknowledged_by=actor("lead"), band="stop")
    assert alert.evidence["reading"] == {"heat": 97}
    assert history_of(alert) == ["raised", "acknowledged"]


def test_a_worse_band_asks_for_attention_again(pump_type):
    send(pump_type, heat(85))
    triage.take(triage.acknowledge(actor("lead")), Alert.objects.get().pk)
    send(pump_type, heat(99))
    alert = Alert.objects.get(state="open", band="stop")
    assert history_of(alert) == ["raised", "acknowledged", "worsened"]


def test_the_database_allows_one_live_alert(pump_type):
    send(pump_type, heat(99))
    twin = Alert.objects.get()
    twin.pk = None
    with pytest.raises(IntegrityError):
        twin.save()


def test_a_late_reading_alerts_only_if_it_is_the_newest(pump_type):
    send(pump_type, heat(99, age=300), heat(20, age=200))
    assert not Alert.objects.exists()
    send(pump_type, heat(99, age=100))
    assert Alert.objects.exists()


def test_old_history_raises_nothing(pump_type):
    import_history(pump_type, table(reading({"heat": 99}, time=LONG_AGO)), Options())
    send(pump_type)
    assert not Alert.objects.exists()


def test_a_closed_alert_returns_only_for_a_newer_reading(pump_type):
    first = heat(99, age=2)
    send(pump_type, first)
    triage.take(triage.resolve(actor("lead")), Alert.objects.get().pk)
    send(pump_type, first | {"heat": 98})
    assert not Alert.objects.live().exists()
    send(pump_type, heat(99))
    assert Alert.objects.live().exists()
