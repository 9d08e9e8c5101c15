"""The life head for machines that show their wear: what is left, read from their trends."""

import numpy as np
from msgspec import Struct

from fleet.definitions import Definition
from fleet.definitions.wording import amount
from scoring.ml.arrays import Floats
from scoring.ml.features import Inputs
from scoring.ml.findings import Band, Finding
from scoring.ml.trends.axes import Axis, place_on

FARTHEST = 5  # In standard deviations. Beyond it a network would extrapolate at random.
CHANCES = np.array([0, 0.01, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5])


class Network(Struct):
    """A perceptron whose output is the remaining life as a share of the longest."""

    weights: list[Floats]
    biases: list[Floats]

    def predict(self, x: Floats) -> Floats:
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            x = np.maximum(x @ weights + biases, 0)
        return (x @ self.weights[-1] + self.biases[-1])[:, 0]


class Shortfalls(Struct):
    """How short the true life turned out, at each estimate, on machines that were held out."""

    estimates: Floats
    lives: Floats  # For each estimate, the life that each of CHANCES of the machines fell below.
    failures: int

    def budget(self, estimate: Floats, ceiling: float) -> Floats:
        # The conformal correction, by failures: the many readings before one are not independent.
        chance = ceiling - (1 - ceiling) / self.failures
        budgets = np.array([np.interp(chance, CHANCES, lives) for lives in self.lives])
        rising = np.minimum.accumulate(budgets[::-1])[::-1]
        return np.minimum(np.interp(estimate, [0, *self.estimates], [0, *rising]), estimate)


class TrendLifeHead(Struct, tag=True):
    axes: list[Axis]
    networks: list[Network]
    longest: float
    step: float  # The life that usually passes between two readings.
    shortfalls: Shortfalls
    ceiling: float

    def judge(
        self, definition: Definition, inputs: Inputs, cap: float | None
    ) -> tuple[Floats, Floats, list[Finding]]:
        """The best estimate of the remaining life, and the budget."""
        x = network_inputs(self.axes, inputs.values)
        estimate = estimate_life(self.networks, x, self.longest)
        lacking = np.isnan(inputs.values[:, [axis.column for axis in self.axes]])
        estimate[lacking.mean(axis=1) > 0.5] = np.nan
        life = np.minimum(estimate, cap or np.inf)
        budget = np.minimum(self.shortfalls.budget(estimate, self.ceiling), life)
        budget[budget < min(self.step, cap or np.inf)] = 0

        def spent(row: int) -> str:
            left = amount(round(life[row], 1), definition.life_unit)
            return f"no life is left in the budget, at a best estimate of {left}"

        return life, budget, [Finding(Band.REVIEW, budget == 0, spent)]


def network_inputs(axes: list[Axis], values: Floats) -> Floats:
    """What is missing counts as ordinary."""
    x = place_on(axes, values)
    return np.nan_to_num(np.clip(x, -FARTHEST, FARTHEST, out=x), copy=False)


def estimate_life(networks: list[Network], x: Floats, longest: float) -> Floats:
    return longest * np.mean([np.clip(network.predict(x), 0, 1) for network in networks], axis=0)
