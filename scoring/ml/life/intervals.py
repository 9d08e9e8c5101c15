"""The alternative that needs no model: renewing every machine at a fixed age."""

import numpy as np
import pandas as pd
from msgspec import Struct

from fleet.definitions import Costs
from scoring.ml.history import History

STEPS = 40


class FixedInterval(Struct):
    """What the history would have been, for each of its readings, had no life passed `age`."""

    age: float
    failures_avoided: float
    extra_renewals: float

    def saving(self, costs: Costs) -> float:
        return self.failures_avoided * costs.failure - self.extra_renewals * costs.intervention


def fixed_intervals(history: History) -> list[FixedInterval]:
    """Cutting lives short leaves the same work to more of them, each at the younger ages' rates."""
    if not (channel := history.definition.age_channel):
        return []
    age = history.inputs.values[:, history.inputs.position[channel]]
    life, failed = history.life[~np.isnan(age)], history.failed[~np.isnan(age)]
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
