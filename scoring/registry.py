"""Stores model versions, and knows which one serves each machine type."""

import zlib
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, Max, OuterRef

from fleet.backlog import mark_newest_unscored, mark_unscored
from fleet.models import MachineType
from scoring.ml.model import Model
from scoring.models import Assessment, ModelVersion


class Served(NamedTuple):
    version_id: int | None
    model: Model | None


def served_model(machine_type: MachineType) -> Served:
    active = machine_type.model_versions.filter(is_active=True).values_list("pk", "created_at")
    return next(
        (Served(pk, _load(pk, created_at)) for pk, created_at in active), Served(None, None)
    )


def load(version: ModelVersion) -> Model:
    return _load(version.pk, version.created_at)


@lru_cache(maxsize=32)
def _load(version_id: int, _created_at: datetime) -> Model:
    """The time is in the key because a restored database may use an id again."""
    content = ModelVersion.objects.values_list("content", flat=True).get(pk=version_id)
    return Model.from_json(zlib.decompress(content))


def add_version(
    machine_type: MachineType, model: Model, report: dict[str, Any], **provenance: Any
) -> ModelVersion:
    """Store a model. A type's first becomes active."""
    with transaction.atomic():
        _lock(machine_type)
        latest = machine_type.model_versions.aggregate(number=Max("number", default=0))["number"]
        version = machine_type.model_versions.create(
            number=latest + 1, content=zlib.compress(model.to_json()), report=report, **provenance
        )
        if not latest:
            activate(version)
    return version


def activate(version: ModelVersion) -> None:
    machine_type = version.machine_type
    with transaction.atomic():
        _lock(machine_type)
        machine_type.model_versions.update(is_active=False)
        version.is_active = True
        version.save(update_fields=["is_active"])
        # Only after the commit can no worker still pick up the old model.
        transaction.on_commit(lambda: _score_again(machine_type))


def _score_again(machine_type: MachineType) -> None:
    """Past verdicts stay as they were given; the newest, and those without a model, are redone."""
    mark_newest_unscored(machine_type)
    modelled = Assessment.objects.filter(
        device=OuterRef("device"), time=OuterRef("time"), model_version__isnull=False
    )
    for device in machine_type.devices.all():
        readings = device.readings.filter(~Exists(modelled)).order_by("time")
        with transaction.atomic():
            mark_unscored(readings.values_list("device", "time"), is_history=True)


def _lock(machine_type: MachineType) -> None:
    MachineType.objects.select_for_update(no_key=True).get(pk=machine_type.pk)
