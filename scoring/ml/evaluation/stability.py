"""Asks whether the chosen threshold pays on fresh splits, or only on a lucky one."""

import statistics

from fleet.jobs.progress import Progress
from scoring.ml.evaluation.study import SplitResult, Stability
from scoring.ml.features.splits import three_way
from scoring.ml.features.training_set import TrainingSet
from scoring.ml.risk.costs import Outcome, savings_by_threshold
from scoring.ml.risk.fitting import fit_risk
from scoring.ml.risk.head import RiskHead


def study_stability(
    data: TrainingSet,
    splits: int,
    seed: int,
    progress: Progress,
) -> Stability:
    trials = []
    for number in range(splits):
        progress(number / splits, f"Split {number + 1} of {splits}")
        head = fit_risk(data, three_way(data, seed + number), seed + number).head
        trials.append(_result(data, head, seed + number))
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


def _result(data: TrainingSet, head: RiskHead, seed: int) -> SplitResult:
    costs = data.definition.costs
    chosen = Outcome.at(head.bands.stop_at, head.test)
    saving = chosen.saving(costs)
    return SplitResult(
        seed,
        head.bands.stop_at,
        chosen.caught,
        chosen.failures,
        chosen.false_alarms,
        saving,
        advantage=saving - Outcome.at(0.5, head.test).saving(costs),
        regret=max(0.0, float(savings_by_threshold(head.test, costs).max()) - saving),
    )
