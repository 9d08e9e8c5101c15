"""What alerts are worth, in the plant's money."""

import numpy as np
from msgspec import Struct

from fleet.definitions import Costs
from scoring.ml.arrays import Floats, Mask

THRESHOLDS = np.arange(1, 100) / 100


class Outcome(Struct):
    caught: int
    missed: int
    false_alarms: int
    quiet: int

    @classmethod
    def of(cls, alerted: Mask, failed: Mask) -> "Outcome":
        quiet, false_alarms, missed, caught = np.bincount(
            2 * failed + alerted, minlength=4
        ).tolist()
        return cls(caught, missed, false_alarms, quiet)

    def saving(self, costs: Costs) -> float:
        """Against having no model: the failures averted, less an intervention for every alert."""
        averted = self.caught * costs.efficacy * costs.failure
        return averted - (self.caught + self.false_alarms) * costs.intervention


def savings_by_threshold(risk: Floats, failed: Mask, costs: Costs) -> Floats:
    return np.array([Outcome.of(risk >= cut, failed).saving(costs) for cut in THRESHOLDS])


def cheapest_threshold(risk: Floats, failed: Mask, costs: Costs) -> float:
    """The threshold that saves most. Among equals, the nearest to where stopping breaks even."""
    savings = savings_by_threshold(risk, failed, costs)
    best = THRESHOLDS[np.isclose(savings, savings.max(), rtol=1e-12)]
    return float(best[np.abs(best - costs.break_even_risk).argmin()])
