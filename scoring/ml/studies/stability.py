"""Asks whether the chosen threshold pays on fresh splits, or only on a lucky one."""

import statistics
from collections.abc import Callable

from msgspec import Struct

from scoring.ml.history import History
from scoring.ml.progress import Progress
from scoring.ml.risk.costs import Outcome, savings_by_threshold
from scoring.ml.risk.fitting import fit_risk
from scoring.ml.risk.head import RiskHead
from scoring.ml.splits import Split, three_way


class Trial(Struct):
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
    trials: list[Trial]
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


def study_stability(
    history: History,
    splits: int,
    seed: int,
    progress: Progress,
    split: Callable[[History, int], Split] = three_way,
    fit: Callable[[History, Split, int], RiskHead] = fit_risk,
) -> Stability:
    trials = []
    for number in range(splits):
        progress(number / splits, f"Split {number + 1} of {splits}")
        head = fit(history, split(history, seed + number), seed + number)
        trials.append(_trial(history, head, seed + number))
    advantages = [trial.advantage for trial in trials]
    return Stability(
        trials,
        wins=sum(advantage > 0 for advantage in advantages),
        losses=sum(advantage < 0 for advantage in advantages),
        mean=statistics.mean(advantages),
        median=statistics.median(advantages),
        deviation=statistics.pstdev(advantages),
        worst=min(advantages),
        best=max(advantages),
        lowest_threshold=min(trial.threshold for trial in trials),
        highest_threshold=max(trial.threshold for trial in trials),
        mean_regret=statistics.mean(trial.regret for trial in trials),
    )


def _trial(history: History, head: RiskHead, seed: int) -> Trial:
    costs = history.definition.costs
    chosen = Outcome.at(head.bands.stop_at, head.test)
    saving = chosen.saving(costs)
    return Trial(
        seed,
        head.bands.stop_at,
        chosen.caught,
        chosen.failures,
        chosen.false_alarms,
        saving,
        advantage=saving - Outcome.at(0.5, head.test).saving(costs),
        regret=max(0.0, float(savings_by_threshold(head.test, costs).max()) - saving),
    )
