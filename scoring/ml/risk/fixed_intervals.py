"""The alternative that needs no model: renewing every machine at a fixed age."""

import numpy as np
import pandas as pd

from scoring.ml.features.training_set import TrainingSet
from scoring.ml.risk.report import FixedInterval

STEPS = 40


def fixed_intervals(data: TrainingSet) -> list[FixedInterval]:
    """Cutting lives short leaves the same work to more of them, each at the younger ages' rates."""
    if not (channel := data.definition.age_channel):
        return []
    age = data.inputs.values[:, data.inputs.position[channel]]
    life, failed = data.life[~np.isnan(age)], data.failed[~np.isnan(age)]
    age = age[~np.isnan(age)]
    if not len(age):
        return []
    starts = pd.Series(age).groupby(life).min().to_numpy()
    return [
        FixedInterval(
            age=float(limit),
            failures_avoided=float(failed.mean() - failed[age <= limit].mean()),
            extra_renewals=float(
                (starts <= limit).sum() / (age <= limit).sum() - len(starts) / len(age)
            ),
        )
        for limit in np.unique(np.quantile(age, np.linspace(0.2, 1, STEPS), method="nearest"))
    ]
