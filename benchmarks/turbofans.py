"""Remaining life of NASA's simulated turbofans, at the last cycle of each test engine."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import dataset
from benchmarks.fleets import TURBOFAN_TYPE, history_of, turbofans
from benchmarks.measuring import print_table
from scoring.ml.assess import assess
from scoring.ml.training import train

CAP = 125
TEXTBOOK = {
    "Linear regression": make_pipeline(StandardScaler(), Ridge()),
    "Gradient boosting": HistGradientBoostingRegressor(random_state=0),
}


def main() -> None:
    header = [
        "Set",
        f"RMSE, truth capped at {CAP}",
        "RMSE, uncapped",
        "Budget no longer than the true life",
        "Median share of that life",
        *(f"{name}: RMSE, capped" for name in TEXTBOOK),
    ]
    print_table(header, map(_figures, ["FD001", "FD002"]))


def _figures(name: str) -> list[str]:
    readings, failures = history_of(turbofans(f"train_{name}"))
    model, _ = train(TURBOFAN_TYPE.read_text(), readings, failures)
    engines = turbofans(f"test_{name}")
    is_last = engines.pop("failure")
    verdicts = assess(model.definition, model, engines.assign(is_context=~is_last))
    life, budget = np.array([(v.life, v.life_budget) for v in verdicts], dtype=float).T
    truth = np.loadtxt(dataset(f"cmapss/RUL_{name}.txt"))
    errors = (root_mean_squared_error(true, life) for true in (np.minimum(truth, CAP), truth))
    channels = list(model.definition.channels)
    left = readings.groupby("device").cumcount(ascending=False).clip(upper=CAP)
    textbook = (
        method.fit(readings[channels], left).predict(engines.loc[is_last, channels])
        for method in TEXTBOOK.values()
    )
    return [
        name,
        *(f"{error:.2f}" for error in errors),
        f"{np.mean(budget <= truth):.1%}",
        f"{np.median(budget / truth):.1%}",
        *(f"{root_mean_squared_error(np.minimum(truth, CAP), each):.2f}" for each in textbook),
    ]
