"""The life head: how much more age a machine can take at its present load."""

import numpy as np
from msgspec import Struct

from fleet.definitions import Definition
from scoring.ml.arrays import Floats, Mask
from scoring.ml.features import Feature, Inputs, derive
from scoring.ml.findings import Band, Finding
from scoring.ml.risk.limits import Limit, crosses

BISECTIONS = 10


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


class LifeHead(Struct, tag=True):
    age_column: int
    step: float  # The age that usually passes between two readings.
    ages: Floats
    hazard: Floats  # The cumulative hazard of wearing out by each of `ages`, at the mean load.
    covariates: list[Covariate]
    ceiling: float
    limits: list[Limit]  # The risk head's. The hazard is of the failures that they do not explain.

    def judge(
        self, definition: Definition, inputs: Inputs, cap: float | None
    ) -> tuple[Floats, Floats, list[Finding]]:
        """The median remaining life, and the budget."""
        life = np.minimum(self.remaining(inputs.values, 0.5), cap or np.inf)
        life = self._stopped_by_limits(definition, inputs, life)
        budget = np.minimum(self.remaining(inputs.values, self.ceiling), life)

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

    def _stopped_by_limits(self, definition: Definition, inputs: Inputs, life: Floats) -> Floats:
        """Shorten each life to where age, at the present load, would carry it past a limit."""
        rules = [limit.rule for limit in age_limits(self.limits, inputs.features, self.age_column)]

        def is_past(values: Floats) -> Mask:
            return np.logical_or.reduce([crosses(rule, values) for rule in rules])

        def aged(values: Floats, extra_age: Floats) -> Floats:
            later = Inputs(inputs.features, values.copy(order="F"))
            later.values[:, self.age_column] += extra_age
            derive(definition, later)
            return later.values

        if not rules:
            return life
        life = np.where(is_past(inputs.values), 0, life)
        rows = np.flatnonzero((life > 0) & is_past(aged(inputs.values, life)))
        if len(rows):
            values = np.asfortranarray(inputs.values[rows])
            safe, past = np.zeros(len(rows)), life[rows]
            for _ in range(BISECTIONS):
                middle = (safe + past) / 2
                beyond = is_past(aged(values, middle))
                safe, past = np.where(beyond, safe, middle), np.where(beyond, middle, past)
            life[rows] = np.where(safe < self.step, 0, safe)
        return life


def age_limits(limits: list[Limit], features: list[Feature], age_column: int) -> list[Limit]:
    """Those on the age, or on a quantity that is made from it."""
    age = features[age_column].name
    return [each for each in limits if any(age in features[c.column].channels for c in each.rule)]
