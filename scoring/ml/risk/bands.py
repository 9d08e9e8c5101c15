"""Chooses where clear ends and stop begins, on readings that the model was not fitted to."""

import numpy as np

from fleet.definitions import Costs
from scoring.ml.arrays import Floats, Mask
from scoring.ml.policy import Policy
from scoring.ml.risk.conformal import conformal_cut, failures_needed
from scoring.ml.risk.costs import cheapest_threshold
from scoring.ml.risk.head import Bands

FAILURES_TO_CHOOSE_THRESHOLD = 10  # With fewer, the cheapest threshold is mostly luck.


def choose_bands(risk: Floats, failed: Mask, costs: Costs, policy: Policy) -> Bands:
    failures = int(failed.sum())
    stop_at = costs.break_even_risk
    if failures >= FAILURES_TO_CHOOSE_THRESHOLD:
        stop_at = cheapest_threshold(risk, failed, costs)
    affordable = _lowest_affordable_cut(risk, stop_at, policy.review_budget)
    if failures < failures_needed(policy.miss_rate):
        return Bands(stop_at, affordable, failures, promised_miss_rate=None, basis="few failures")
    cut = min(conformal_cut(risk[failed], policy.miss_rate), stop_at)
    if cut >= affordable:
        return Bands(stop_at, cut, failures, policy.miss_rate, basis="promise")
    bought = (np.count_nonzero(risk[failed] < affordable) + 1) / (failures + 1)
    return Bands(stop_at, affordable, failures, float(bought), basis="review budget")


def _lowest_affordable_cut(risk: Floats, stop_at: float, budget: float) -> float:
    """The lowest cut that leaves no more than `budget` of the readings in review."""
    candidates = np.sort(risk[risk < stop_at])[::-1]
    allowed = int(budget * len(risk))
    if allowed >= len(candidates):
        return 0.0
    return float(np.nextafter(candidates[allowed], 1))
