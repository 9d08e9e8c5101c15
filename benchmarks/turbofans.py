"""Remaining life of NASA's simulated turbofans, at the last cycle of each test engine."""

import numpy as np

from benchmarks.datasets import dataset
from benchmarks.fleets import TURBOFAN_TYPE, history_of, turbofans
from benchmarks.measuring import print_table
from scoring.ml.assess import assess
from scoring.ml.training import train

CAP = 125


def main() -> None:
    header = [
        "Set",
        f"RMSE, truth capped at {CAP}",
        "RMSE, uncapped",
        "Budget no longer than the true life",
        "Median share of that life",
    ]
    print_table(header, map(_figures, ["FD001", "FD002"]))


def _figures(name: str) -> list[str]:
    model, _ = train(TURBOFAN_TYPE.read_text(), *history_of(turbofans(f"train_{name}")))
    engines = turbofans(f"test_{name}")
    is_last = engines.pop("failure")
    verdicts = assess(model.definition, model, engines.assign(is_context=~is_last))
    life, budget = np.array([(v.life, v.life_budget) for v in verdicts], dtype=float).T
    truth = np.loadtxt(dataset(f"cmapss/RUL_{name}.txt"))
    errors = (np.sqrt(np.mean((life - true) ** 2)) for true in (np.minimum(truth, CAP), truth))
    return [
        name,
        *(f"{error:.2f}" for error in errors),
        f"{np.mean(budget <= truth):.1%}",
        f"{np.median(budget / truth):.1%}",
    ]
