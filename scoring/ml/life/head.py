"""The life head: how much more age a machine can take at its present load."""

import numpy as np
from msgspec import Struct

from scoring.ml.arrays import Floats
from scoring.ml.features import Inputs
from scoring.ml.findings import Band, Finding


class Covariate(Struct):
    """One input of the Cox model: a feature, or one category of it."""

    column: int
    code: float | None
    mean: float
    lowest: float
    highest: float
    coefficient: float = 0.0

    def centred(self, values: Floats) -> Floats:
        x = values[:, self.column]
        if self.code is not None:
            x = np.where(np.isnan(x), np.nan, x == self.code)
        # Beyond what was seen, the exponential would only amplify noise.
        return np.clip(x, self.lowest, self.highest) - self.mean


class LifeHead(Struct):
    age_column: int
    step: float  # The age that usually passes between two readings.
    ages: Floats
    hazard: Floats  # The cumulative hazard of wearing out by each of `ages`, at the mean load.
    covariates: list[Covariate]
    ceiling: float

    def judge(self, inputs: Inputs, cap: float | None) -> tuple[Floats, Floats, list[Finding]]:
        """The median remaining life, and the budget."""
        life, budget = (
            np.minimum(self.remaining(inputs.values, chance), cap or np.inf)
            for chance in (0.5, self.ceiling)
        )

        def spent(row: int) -> str:
            return f"no life is left in the budget at {inputs.describe(row, self.age_column)}"

        return life, budget, [Finding(Band.REVIEW, budget == 0, spent)]

    def remaining(self, values: Floats, chance: float) -> Floats:
        """The further age at which the chance of having worn out reaches `chance`.

        It ends at the oldest age that training saw. Less than one reading's worth counts as none.
        """
        age = values[:, self.age_column]
        log_ratio = sum(c.coefficient * c.centred(values) for c in self.covariates)
        target = np.interp(age, self.ages, self.hazard) - np.log1p(-chance) / np.exp(log_ratio)
        left = np.interp(target, self.hazard, self.ages) - age
        return np.where(left < self.step, 0, left)
