"""The training job: from stored history to a stored model version."""

import hashlib
from datetime import timedelta

import pandas as pd
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from fleet.jobs import runner
from fleet.jobs.progress import Progress
from fleet.jobs.runner import Done
from fleet.models import Job, MachineType
from scoring.models import ModelVersion
from scoring.pipeline import frames, registry
from scoring.training import anomaly_settings, mlflow_logging
from scoring.training.summary import summarise

TRAINING, RETRAINING = "training", "retraining"


def run(job: Job, progress: Progress) -> Done:
    # These take seconds to import, which only training should pay.
    from scoring.ml.evaluation.promotion import should_promote
    from scoring.ml.training import train

    machine_type = MachineType.objects.get(jobs=job)
    seed = job.parameters.get("seed", 0)
    progress(0, "Loading the history")
    readings, events = frames.stored_readings(machine_type), frames.stored_events(machine_type)
    digest = _digest(machine_type, readings, events)
    if job.kind == RETRAINING and machine_type.model_versions.filter(data_digest=digest).exists():
        return Done("Nothing has changed since the last training.")

    plan = anomaly_settings.plan(machine_type, job.parameters.get("detector"))
    model, report = train(machine_type.source, readings, events, seed, progress, plan)
    if len(readings) == frames.MAX_READINGS_TO_LOAD:
        report.notes.append("That is the most that training loads; it took the newest.")
    activates = job.parameters.get("activate", False)
    origin = f"Trained by {job.requested_by}." if job.requested_by else "Trained by a command."
    if job.kind == RETRAINING:
        champion = machine_type.model_versions.get(is_active=True)
        saw_until = champion.data_until or champion.created_at
        activates, why = should_promote(
            registry.load(champion), model, readings, events, saw_until, seed
        )
        outcome = "replaced" if activates else "did not replace"
        origin = f"Retrained on schedule. It {outcome} model {champion.number}: {why}."

    with transaction.atomic():
        progress(1, "Storing the model")
        model = anomaly_settings.store_baselines(model)
        version = registry.add_version(
            machine_type,
            model,
            report,
            origin=origin,
            seed=seed,
            data_digest=digest,
            data_until=readings["time"].max().to_pydatetime(),
        )
        if activates and not version.is_active:
            registry.activate(version)
    standing = "is active" if version.is_active else "is stored; the active model stays"
    lines = [
        f"{version} {standing}.",
        *summarise(model, version.report),
        *mlflow_logging.log_run(version),
    ]
    return Done("\n".join(lines), {"model": version.pk}, version.get_absolute_url())


def request_due_retraining() -> None:
    """Only risk models: one that learns what is normal must not drift along with a slow fault."""
    for version in ModelVersion.objects.filter(is_active=True).select_related("machine_type"):
        machine_type = version.machine_type
        days = machine_type.definition.policy.retrain_days
        trainings = machine_type.jobs.filter(kind__in=[TRAINING, RETRAINING])
        last = trainings.aggregate(last=Max("created_at"))["last"] or version.created_at
        if days and version.report.risk and timezone.now() - last > timedelta(days):
            runner.request(RETRAINING, machine_type)


def _digest(machine_type: MachineType, *tables: pd.DataFrame) -> str:
    """Changes with any value, but not with the order of the rows."""
    sums = [int(pd.util.hash_pandas_object(t, index=False).sum()) if len(t) else 0 for t in tables]
    return hashlib.sha256(repr([machine_type.source, sums]).encode()).hexdigest()
