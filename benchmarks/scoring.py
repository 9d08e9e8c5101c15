"""Full assessments, beside the same libraries called in turn."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from lifelines import CoxPHFitter
from mapie.classification import SplitConformalClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks import mills
from benchmarks.fleets import history_of
from benchmarks.measuring import print_table, side_by_side
from scoring.ml.assess import assess
from scoring.ml.training import train

LOAD = ["grade", "speed_rpm", "torque_nm", "gap", "power"]


def main() -> None:
    history = pd.DataFrame(mills.readings(devices=4, each=2_500)).astype({"time": "M8[ns, UTC]"})
    model, _ = train(mills.TYPE_SOURCE, *history_of(history))
    peer = _libraries_in_turn(history)
    fresh = pd.DataFrame(mills.readings(devices=100, each=1_000, prefix="fresh"))

    def compare(size: int, rounds: int) -> list[str]:
        batch = fresh[:size]
        ours, theirs = side_by_side(
            partial(assess, model.definition, model, batch), partial(peer, batch), rounds=rounds
        )
        return [f"{size:,}", f"{ours * 1e3:,.1f}", f"{theirs * 1e3:,.1f}", f"{theirs / ours:.1f}"]

    header = ["Readings", "forgewatch, ms", "Libraries in turn, ms", "Ratio"]
    print_table(header, [compare(1, rounds=101), compare(100_000, rounds=7)])


def _libraries_in_turn(history: pd.DataFrame) -> Callable[[pd.DataFrame], object]:
    """Risk, its terms, a conformal set and a life budget; but no sentence, unlike the product."""
    fit, calibrate = history[:8_000], history[8_000:]
    booster = ExplainableBoostingClassifier(interactions=10, outer_bags=4, n_jobs=1)
    pipeline = make_pipeline(FunctionTransformer(_features), booster).fit(fit, fit["failure"])
    conformal = SplitConformalClassifier(booster, prefit=True)
    conformal.conformalize(_features(calibrate), calibrate["failure"])
    lives = _features(fit)[LOAD].assign(age=fit["tool_wear_min"], failed=fit["failure"])
    cox = CoxPHFitter(penalizer=0.001).fit(lives, "age", "failed")
    ages = np.linspace(0, 250, 51)

    def score(readings: pd.DataFrame) -> object:
        features = _features(readings)
        # One call a row is explain_local's way; a batch is far faster through eval_terms.
        explain = booster.explain_local if len(readings) == 1 else booster.eval_terms
        survival = cox.predict_survival_function(features[LOAD], times=ages)
        return (
            pipeline.predict_proba(readings),
            explain(features),
            conformal.predict_set(features),
            ages[(survival.to_numpy() >= 0.95).sum(axis=0) - 1] - readings["tool_wear_min"],
        )

    return score


def _features(readings: pd.DataFrame) -> pd.DataFrame:
    channels = ["air_temp_k", "process_temp_k", "speed_rpm", "torque_nm", "tool_wear_min"]
    return readings[channels].assign(
        grade=readings["grade"].map({"L": 0, "M": 1, "H": 2}),
        gap=readings["process_temp_k"] - readings["air_temp_k"],
        power=readings["torque_nm"] * readings["speed_rpm"] * np.pi / 30,
        strain=readings["tool_wear_min"] * readings["torque_nm"],
        ratio=readings["speed_rpm"] / readings["torque_nm"],
    )
