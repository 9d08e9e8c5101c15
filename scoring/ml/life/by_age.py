"""Life by age and load: how much more age a machine can take at its present load."""

import numpy as np
from msgspec import Struct

from fleet.definitions import Definition
from scoring.ml.core.arrays import Floats, Mask
from scoring.ml.core.findings import Band, Finding, Judgement
from scoring.ml.core.past import Past
from scoring.ml.features.axes import Axis
from scoring.ml.features.batch import FeatureBatch
from scoring.ml.features.inputs import Feature, Inputs, derive
from scoring.ml.limits.learned import Limit, crosses

BISECTIONS = 10


class AgeLifeHead(Struct, tag="age"):
    age_column: int
    step: float  # The age that usually passes between two readings.
    ages: Floats
    hazard: Floats  # The cumulative hazard of wearing out by each of `ages`, at the mean load.
    covariates: list[Axis]  # The inputs of the Cox model.
    coefficients: list[float]
    ceiling: float
    limits: list[Limit]  # The hazard is of the failures that they do not explain.

    def past(self, trained_on: Definition) -> Past:
        return Past()

    def judge(self, batch: FeatureBatch, definition: Definition) -> Judgement:
        """The median remaining life, and the budget."""
        inputs, cap = batch.inputs.present, definition.life_cap
        life = np.minimum(self.remaining(inputs.values, 0.5), cap or np.inf)
        life = self._stopped_by_limits(batch.definition, inputs, life)
        budget = np.minimum(self.remaining(inputs.values, self.ceiling), life)

        def spent(row: int) -> str:
            return f"no life is left in the budget at {inputs.describe(row, self.age_column)}"

        return Judgement(
            {"life": life, "life_budget": budget}, [Finding(Band.REVIEW, budget == 0, spent)]
        )

    def remaining(self, values: Floats, chance: float) -> Floats:
        """The further age at which the chance of having worn out reaches `chance`.

        It ends at the oldest age that training saw. Less than one reading's worth counts as none.
        """
        age = values[:, self.age_column]
        log_ratio = sum(
            weight * axis.place(values)
            for weight, axis in zip(self.coefficients, self.covariates, strict=True)
        )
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
