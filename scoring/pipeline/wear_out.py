"""The chance that a machine wears out soon, from the curve that its life head fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fleet.db import bulk
from fleet.models import MachineType
from scoring.ml.core.arrays import Floats
from scoring.ml.features.batch import FeatureBatch
from scoring.ml.life.by_trend import TrendLifeHead
from scoring.models import DeviceState
from scoring.pipeline.counter_origins import with_counter_origins
from scoring.pipeline.frames import load_keys
from scoring.pipeline.registry import served_model


def chances(device_ids: Sequence[int], needed: Any) -> Floats:
    """For each device, of wearing out within its `needed` life. NaN where that is not known."""
    wanted = pd.Series(np.asarray(needed, dtype=float), list(device_ids))
    found = pd.Series(np.nan, wanted.index)
    states = DeviceState.objects.filter(pk__in=bulk.among(wanted.dropna().index.tolist()))
    for machine_type in MachineType.objects.all():
        model = served_model(machine_type).model
        if not (model and (head := model.life)):
            continue
        rows: list[Any] = list(
            states.filter(device__machine_type=machine_type)
            .exclude(time=None)
            .values_list("pk", "time", "life")
        )
        if isinstance(head, TrendLifeHead):
            ids, estimates = [row[0] for row in rows], np.array([row[2] for row in rows], float)
            found[ids] = head.errors.chance_within(estimates, wanted[ids].to_numpy())
            continue
        for _, _, frame in load_keys(model.definition, [row[:2] for row in rows]):
            batch = FeatureBatch(
                model.definition, None, with_counter_origins(model.definition, frame)
            )
            found[frame["device"]] = head.chance_within(batch, wanted[frame["device"]].to_numpy())
    return found.to_numpy()
