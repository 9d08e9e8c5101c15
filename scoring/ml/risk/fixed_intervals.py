"""The alternative that needs no model: renewing every machine at a fixed age."""

import numpy as np
import pandas as pd

from scoring.ml.core.arrays import Floats
from scoring.ml.features.training_set import TrainingSet
from scoring.ml.risk.report import FixedInterval

STEPS = 40


def fixed_intervals(data: TrainingSet) -> list[FixedInterval]:
    """Cutting lives short leaves the same work to more of them, each at the younger ages' rates."""
    if not (channel := data.definition.age_channel):
        return []
    age = data.inputs.values[:, data.inputs.position[channel]]
    rows = data.is_typical & ~np.isnan(age)
    age, life, failed = age[rows], data.life[rows], data.failed[rows]
    if not len(age):
        return []
    starts = pd.Series(age).groupby(life).min().to_numpy()
    # Readings of the whole history, for each row here.
    weight = np.where(failed, 1, max(1, data.weight.sum() / len(age)))

    def per_reading(oldest: float) -> Floats:
        """Failures and new lives, among the readings up to that age."""
        counts = failed[age <= oldest].sum(), (starts <= oldest).sum()
        return np.array(counts) / weight[age <= oldest].sum()

    return [
        FixedInterval(limit, -failures, lives)
        for limit in np.unique(
            np.quantile(age, np.linspace(0.2, 1, STEPS), method="nearest")
        ).tolist()
        for failures, lives in [(per_reading(limit) - per_reading(np.inf)).tolist()]
    ]
