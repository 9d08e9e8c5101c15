"""The training job: from stored history to a stored model version."""

import msgspec
from django.db import transaction

from fleet.jobs import Done, Progress
from fleet.models import Job, MachineType
from scoring import frames, registry
from scoring.summary import summarise


def run(job: Job, progress: Progress) -> Done:
    from scoring.ml.training import train  # Seconds to import, which only training should pay.

    machine_type = MachineType.objects.get(jobs=job)
    progress(0, "Loading the history")
    history = frames.stored_readings(machine_type), frames.stored_events(machine_type)
    model, report = train(machine_type.source, *history, progress=progress)
    with transaction.atomic():
        progress(1, "Storing the model")
        version = registry.add_version(machine_type, model, msgspec.to_builtins(report))
        if job.parameters.get("activate") and not version.is_active:
            registry.activate(version)
    standing = "is active" if version.is_active else "is stored; the active model stays"
    return Done(
        "\n".join([f"{version} {standing}.", *summarise(model, version.report)]),
        {"model": version.pk},
    )
