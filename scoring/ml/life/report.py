"""What training measured of a life head."""

from msgspec import Struct

from scoring.ml.core.curves import Curve


class HazardRatio(Struct):
    label: str
    per: str  # The step to which the ratio applies.
    ratio: float | None  # Like the next two, it is stored as None if it is not finite.
    low: float | None  # With `high`, the 95% interval.
    high: float | None


class Coverage(Struct):
    """Held-out lives, and those with a failure inside the budget that they had when new."""

    lives: int
    failed_inside: int


class AgeLifeReport(Struct, tag="age"):
    coverage: Coverage
    ratios: list[HazardRatio] = []
    curves: dict[str, Curve] = {}
    has_converged: bool = True


class TrendLifeReport(Struct, tag="trend"):
    """Over the readings of held-out machines, with lives capped at `longest`."""

    failures: int
    longest: float
    ceiling: float  # What the budget can promise, which few failures may put above the policy.
    error: float  # Root mean square.
    explained: float
    covered: float  # The share of budgets that were no longer than the true life.
    used: float  # The median share of the true life that a budget gave.


LifeReport = AgeLifeReport | TrendLifeReport
