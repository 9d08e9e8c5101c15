"""Chooses where clear ends and stop begins, on readings that the model was not fitted to."""

from fleet.definitions import Definition
from scoring.ml.limits.learned import Limit
from scoring.ml.risk.costs import cheapest_threshold
from scoring.ml.risk.head import Bands, ConformalCut
from scoring.ml.risk.sample import Sample

NEVER_CLEAR = 0.5  # Whatever the review budget and the costs.


def choose_bands(
    sample: Sample,
    cuts: list[ConformalCut],
    limits: list[Limit],
    definition: Definition,
    other_reviews: float = 0,
) -> Bands:
    """`other_reviews` is the share of readings that the other heads take of the review budget."""
    failures, policy = len(sample.failure_peaks), definition.policy
    # A machine past a learned limit is stopped, whatever an intervention costs.
    stop_at = min([cheapest_threshold(sample, definition.costs), *(each.risk for each in limits)])
    budget = max(0, policy.review_budget - other_reviews)
    affordable = min(sample.lowest_cut_for(budget * sample.readings, below=stop_at), NEVER_CLEAR)
    # Where stopping would pay on average, a machine is not clear, however good the model is.
    highest = min(stop_at, definition.costs.break_even_risk, NEVER_CLEAR)
    if not (allowed := [cut.risk for cut in cuts if cut.miss_rate <= policy.miss_rate]):
        return Bands(stop_at, affordable, failures, promised_miss_rate=None, basis="few failures")

    cut = min(max(allowed), highest)
    if cut >= affordable:
        return Bands(stop_at, cut, failures, policy.miss_rate, basis="promise")
    cleared = failures - sample.failures_from(affordable)
    return Bands(stop_at, affordable, failures, (cleared + 1) / (failures + 1), "review budget")
