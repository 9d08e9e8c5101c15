"""Chooses where clear ends and stop begins, on readings that the model was not fitted to."""

import numpy as np

from fleet.definitions import Costs, Policy
from scoring.ml.risk.conformal import conformal_cut, failures_needed
from scoring.ml.risk.costs import cheapest_threshold
from scoring.ml.risk.head import Bands
from scoring.ml.risk.sample import Sample, count_from


def choose_bands(sample: Sample, costs: Costs, policy: Policy) -> Bands:
    failures = len(sample.failure_peaks)
    stop_at = cheapest_threshold(sample, costs)
    affordable = _lowest_affordable_cut(sample, stop_at, policy.review_budget)
    if failures < failures_needed(policy.miss_rate):
        return Bands(stop_at, affordable, failures, promised_miss_rate=None, basis="few failures")
    cut = min(conformal_cut(sample.failure_peaks, policy.miss_rate), stop_at)
    if cut >= affordable:
        return Bands(stop_at, cut, failures, policy.miss_rate, basis="promise")
    cleared = failures - count_from(sample.failure_peaks, affordable)
    return Bands(stop_at, affordable, failures, (cleared + 1) / (failures + 1), "review budget")


def _lowest_affordable_cut(sample: Sample, stop_at: float, budget: float) -> float:
    """The lowest cut that leaves no more than `budget` of the readings in review."""
    candidates = sample.risk[sample.risk < stop_at][::-1]
    allowed = int(budget * len(sample.risk))
    if allowed >= len(candidates):
        return 0.0
    return float(np.nextafter(candidates[allowed], 1))
