import socket
from io import StringIO
from pathlib import Path

import pytest
from django.core.management import call_command

from scoring.ml.model import Model
from scoring.pipeline import registry
from scoring.training.mlflow_logging import CLIENT_DEFAULTS, log_run
from tests.rigs import FAN_SOURCE, fan
from tests.scoring.anomaly.conftest import trained


@pytest.fixture(autouse=True)
def _own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # A local MLflow keeps artefacts under the working folder.
    for name, value in CLIENT_DEFAULTS.items():
        monkeypatch.setenv(name, value)


def test_runs_of_every_head_reach_a_real_mlflow(monkeypatch, tmp_path, mill_type, mill_training):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/mlflow.db")
    trained(FAN_SOURCE, fan(400))
    model, report = mill_training
    log_run(registry.add_version(mill_type, model, report))

    client = MlflowClient(uri)
    (fans,), (mills,) = (
        client.search_runs(client.get_experiment_by_name(f"forgewatch-{key}").experiment_id)
        for key in ("fan", "cnc-mill")
    )
    assert (fans.info.status, fans.data.params["anomaly.detector"]) == ("FINISHED", "glass-box")
    assert fans.data.metrics["anomaly.readings"] == 400
    assert any(name.startswith("risk.") for name in mills.data.metrics)
    stored = Path(client.download_artifacts(mills.info.run_id, "model.json", str(tmp_path)))
    assert Model.from_json(stored.read_bytes()).risk.bands == model.risk.bands

    client.delete_experiment(mills.info.experiment_id)
    for _ in range(2):
        log_run(mill_type.model_versions.get())
    successor = client.get_experiment_by_name("forgewatch-cnc-mill (2)")
    assert len(client.search_runs(successor.experiment_id)) == 2


def test_an_unreachable_mlflow_fails_no_training(monkeypatch, db):
    fans = trained(FAN_SOURCE, fan(100))
    with socket.socket() as deaf:  # It holds the port, and never listens.
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        call_command("train", "--type", "fan", "--activate", stdout=(out := StringIO()))
    assert "Not logged to MLflow (MlflowException)" in out.getvalue()
    assert fans.model_versions.get(is_active=True).number == 2
