import zlib

import pytest

from fleet.assets.machine_types import load_type
from fleet.jobs import runner
from fleet.models import Job
from forgewatch_site.operations.health import Health
from forgewatch_site.operations.model_recovery import recover_models
from maintenance.tasks import score_pending
from scoring.models import DeviceState, ModelVersion
from scoring.pipeline import registry
from tests.plant import MILL_SOURCE, reading, send


def rewritten(old, new):
    return lambda content: zlib.compress(zlib.decompress(content).replace(old, new, 1))


DAMAGE = {
    "empty": lambda content: b"",
    "cut off": lambda content: content[:-10],
    "one bit": lambda content: content[:500] + bytes([content[500] ^ 1]) + content[501:],
    "no JSON": rewritten(b"{", b"?"),
    "another shape": rewritten(b'"type_source"', b'"source"'),
    "a bad type": rewritten(b"cadence", b"rhythm"),
    "a later format": rewritten(b'"format":', b'"format":99'),
    "an earlier format with no exact conversion": rewritten(b'"format":', b'"format":-'),
}


def damage(version, how="cut off"):
    content = DAMAGE[how](bytes(version.content))
    ModelVersion.objects.filter(pk=version.pk).update(content=content)
    registry._cached.cache_clear()


@pytest.fixture
def version(trained_mill_type):
    limit = "[channels.torque_nm]\nalarm = { above = 90 }"
    load_type(MILL_SOURCE.replace("[channels.torque_nm]", limit))
    return ModelVersion.objects.get()


@pytest.mark.parametrize("how", DAMAGE)
def test_under_a_damaged_model_limits_warn_but_nothing_is_clear(api, version, how):
    damage(version, how)
    readings = [reading(device="a"), reading(device="b", torque_nm=95)]
    send(version.machine_type, *readings)
    states = DeviceState.objects.order_by("device__name")
    assert [state.band for state in states] == ["unknown", "stop"]
    assert "cannot be loaded" in states[0].reason
    scored = api().post("/api/v1/types/cnc-mill/score/", readings).json()
    assert [verdict["band"] for verdict in scored] == ["unknown", "stop"]


def test_pages_open_and_a_damaged_model_cannot_be_activated(signed_in, api, version):
    damage(version)
    send(version.machine_type, reading())
    admin = signed_in()
    for path in (
        "/",
        "/models/",
        "/types/cnc-mill/models/",
        f"/devices/{DeviceState.objects.get().pk}/",
    ):
        assert admin.get(path).status_code == 200
    for path in version.get_absolute_url(), "/types/cnc-mill/costs/", "/types/cnc-mill/what-if/":
        assert "This model cannot be loaded" in admin.get(path).text
    report = admin.get(version.get_absolute_url())
    assert report.status_code == 200
    assert f"{version.report.risk.quality.average_precision:.3f}" in report.text
    assert api().get(f"/api/v1/models/{version.pk}/").json()["report"]["readings"] == 12_000
    assert "cannot be loaded" in api().post(f"/api/v1/models/{version.pk}/activate/").text


def test_it_is_reported_retrained_once_and_its_readings_scored_again(
    version, mill_training, monkeypatch, django_capture_on_commit_callbacks
):
    monkeypatch.setattr("scoring.ml.training.train_on", lambda *_, **__: mill_training)
    recover_models()
    assert not Job.objects.exists()

    damage(version)
    send(version.machine_type, reading())
    recover_models()
    assert Health.now().damaged_types == ["cnc-mill"]
    Job.objects.update(parameters={"seed": 0})  # So a repeat would be a new job.
    recover_models()
    with django_capture_on_commit_callbacks(execute=True):
        runner.run_waiting()
    score_pending()
    assert Job.objects.get().state == "done"
    assert DeviceState.objects.get().band == "clear"
    assert Health.now().damaged_types == []
