"""Copies each training run to MLflow, when MLFLOW_TRACKING_URI names one."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from scoring.models import ModelVersion
from scoring.pipeline import registry

logger = logging.getLogger(__name__)

# Left to itself, MLflow retries a dead server for minutes, and reports its use to its makers.
CLIENT_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def log_run(version: ModelVersion) -> list[str]:
    """Lines for the user on how it went. The model is stored already, so nothing here may fail."""
    if not (uri := os.environ.get("MLFLOW_TRACKING_URI")):
        return []
    try:
        return [f"Logged to MLflow as run {_log(version, uri)}."]
    except ImportError:
        return ["Not logged to MLflow, which needs: pip install mlflow-skinny"]
    except Exception as error:
        logger.warning("MLflow did not take %s: %s", version, error)
        return [f"Not logged to MLflow ({type(error).__name__}); the log has the cause."]


def _log(version: ModelVersion, uri: str) -> str:
    for name, value in CLIENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    client, model = MlflowClient(uri), registry.load(version)
    experiment = _experiment(client, f"forgewatch-{version.machine_type.key}")
    run = client.create_run(experiment, run_name=str(version)).info

    parameters = {"type": version.machine_type.key, "version": version.number}
    parameters |= dict(_leaves(msgspec.to_builtins(model.definition.costs), "costs."))
    if model.anomaly:
        parameters |= dict(_leaves(msgspec.to_builtins(model.anomaly.choice), "anomaly."))
    figures = dict(_leaves(version.report_json))
    parameters |= {key: value for key, value in figures.items() if isinstance(value, str)}
    client.log_batch(
        run.run_id,
        params=[Param(key, str(value)) for key, value in parameters.items()],
        metrics=[
            Metric(key, value, run.start_time, step=0)
            for key, value in figures.items()
            if isinstance(value, int | float)
        ],
    )
    with TemporaryDirectory() as folder:
        Path(folder, "model.json").write_bytes(model.to_json())
        Path(folder, "report.json").write_bytes(msgspec.json.encode(version.report))
        client.log_artifacts(run.run_id, folder)
    client.set_terminated(run.run_id)
    return run.run_id


def _experiment(client: Any, title: str) -> str:
    """A deleted experiment keeps its name and takes no runs, so its successor gets a number."""
    name, number = title, 1
    while known := client.get_experiment_by_name(name):
        if known.lifecycle_stage == "active":
            return known.experiment_id
        number += 1
        name = f"{title} ({number})"
    return client.create_experiment(name)


def _leaves(tree: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Values by their dotted paths. Tables that are keyed by users' text stay in the artefact."""
    for key, value in tree.items():
        if not (key.isascii() and key.isidentifier()):
            continue
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
