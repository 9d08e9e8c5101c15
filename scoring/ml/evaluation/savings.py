"""What a risk head is worth under a plant's costs, on its held-out readings."""

from typing import NamedTuple

from msgspec.structs import replace

from fleet.definitions import Costs, Definition
from fleet.text.wording import amount
from scoring.ml.model import Model
from scoring.ml.risk.bands import choose_bands
from scoring.ml.risk.costs import Outcome
from scoring.ml.risk.head import RiskHead
from scoring.ml.risk.report import FixedInterval

EFFICACIES = (0.70, 0.85, 0.95)
STOP_LENGTHS = (2 / 4.5, 1, 8 / 4.5)  # Times the plant's own: 2, 4.5 and 8 h for the assumed costs.


class Scenario(NamedTuple):
    stop_hours: float | None
    failure_cost: float
    savings: list[float]  # For each of EFFICACIES.


def with_cost_settings(model: Model, type_source: str) -> Model:
    """The same fit, with bands and budgets for the costs and policy of `type_source`."""
    model = replace(model, type_source=type_source)
    if head := model.risk:
        taken = model.anomaly.choice.rate if model.anomaly else 0
        bands = choose_bands(
            head.calibration, head.cuts, head.model.limits, model.definition, taken
        )
        model.risk = replace(head, bands=bands)
    if model.life:
        model.life = replace(model.life, ceiling=model.definition.policy.wear_out_ceiling)
    return model


def sensitivity(outcome: Outcome, costs: Costs) -> list[Scenario]:
    """What the same alerts save if a failure costs more or less, or fewer or more are averted."""
    downtime = costs.stop_hours * costs.hourly_rate or costs.failure
    scenarios = []
    for length in STOP_LENGTHS:
        failure = costs.failure + (length - 1) * downtime
        savings = [outcome.saving(replace(costs, failure=failure, efficacy=e)) for e in EFFICACIES]
        scenarios.append(Scenario(length * costs.stop_hours or None, failure, savings))
    return scenarios


def savings_per_reading(
    head: RiskHead, definition: Definition, intervals: list[FixedInterval]
) -> dict[str, float]:
    """Each way of working, against running with no model."""
    costs, readings = definition.costs, max(1, head.test.readings)
    thresholds = {"This model": head.bands.stop_at, "This model, stopping at 50%": 0.5}
    savings = {
        name: Outcome.at(threshold, head.test).saving(costs) / readings
        for name, threshold in thresholds.items()
    }
    if intervals:
        best = max(intervals, key=lambda interval: interval.saving(costs))
        age = amount(best.age, definition.life_unit)
        savings[f"No model, renewing at the best fixed age, {age}"] = best.saving(costs)
    return savings
