"""What a study found."""

from msgspec import Struct


class Standing(Struct):
    method: str
    average_precision: float  # The mean over the folds.
    deviation: float
    brier: float


class SplitResult(Struct):
    """One split, refitted from nothing. Money is over its test part."""

    seed: int
    threshold: float
    caught: int
    failures: int
    false_alarms: int
    saving: float
    advantage: float  # Over a fixed threshold of 0.5.
    regret: float  # Against the best threshold in hindsight.


class Stability(Struct):
    trials: list[SplitResult]
    wins: int
    losses: int
    mean: float  # This and the next four are of the advantage.
    median: float
    deviation: float
    worst: float
    best: float
    lowest_threshold: float
    highest_threshold: float
    mean_regret: float


class Study(Struct):
    comparison: list[Standing]
    stability: Stability
