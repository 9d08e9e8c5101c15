"""The published mill study's protocol on AI4I 2020, beside the plain EBM and the ceiling."""

import os
from collections.abc import Callable
from time import process_time

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.metrics import average_precision_score, brier_score_loss
from sklearn.model_selection import train_test_split

from benchmarks import mills
from benchmarks.datasets import dataset
from benchmarks.fleets import history_of
from benchmarks.measuring import print_table
from fleet.definitions import parse_definition
from scoring.ml.arrays import Floats, Mask
from scoring.ml.forecaster_fitting import fit_heads
from scoring.ml.history import History, line_up
from scoring.ml.life.head import LifeHead
from scoring.ml.life.report import budget_coverage, report_life
from scoring.ml.risk.costs import THRESHOLDS, Outcome, savings_by_threshold
from scoring.ml.risk.limits import risk_from_limits
from scoring.ml.risk.sample import Sample
from scoring.ml.splits import Split, three_way

SEEDS = range(int(os.environ.get("SPLITS", "20")))
MILL = parse_definition(mills.TYPE_SOURCE)
FORMATS = {
    "Average precision": ".4f",
    "Brier score": ".5f",
    "Saving per 2,000": ",.0f",
    "Failures sent to stop": ".1%",
    "False stops per 2,000": ".1f",
    "Failures sent to clear": ".1%",
    "Readings sent to review": ".1%",
    "Cox concordance": ".4f",
    "CPU seconds for each fit": ".1f",
}

Figures = dict[str, float]


def main() -> None:
    table = pd.read_csv(dataset("ai4i/ai4i2020.csv"))
    history = _history(table)
    methods: dict[str, Callable[[History, Split, int], Figures]] = {
        "forgewatch": _product,
        "Default EBM": _default_ebm,
        "Ceiling": _ceiling,
    }
    runs = [
        {"method": name, **method(history, _published_split(history, seed), seed)}
        for seed in SEEDS
        for name, method in methods.items()
    ]
    means = pd.DataFrame(runs).groupby("method", sort=False).mean()
    print_table(
        [f"Mean of {len(SEEDS)} splits", *methods],
        (
            [name, *("" if np.isnan(mean) else format(mean, spec) for mean in means[name])]
            for name, spec in FORMATS.items()
        ),
    )
    _print_coverage(history, table["TWF"].to_numpy(bool))


def _history(table: pd.DataFrame) -> History:
    readings = table.iloc[:, 2:8].set_axis(list(MILL.channels), axis=1)
    readings["device"] = 0
    readings["time"] = pd.date_range("2024", periods=len(table), freq=MILL.cadence, tz="UTC")
    return line_up(MILL, *history_of(readings.assign(failure=table["Machine failure"])))


def _published_split(history: History, seed: int) -> Split:
    """At random by reading, which the product itself never does."""
    rows, label = np.arange(len(history.label)), history.label
    rest, test = train_test_split(rows, test_size=0.2, stratify=label, random_state=seed)
    fit, calibrate = train_test_split(rest, test_size=0.2, stratify=label[rest], random_state=seed)
    return Split(np.sort(fit), calibrate, test)


def _product(history: History, split: Split, seed: int) -> Figures:
    start = process_time()
    forecaster, _ = fit_heads(history, split, seed)
    seconds = process_time() - start
    assert isinstance(forecaster.life, LifeHead)
    risk, findings = forecaster.risk.judge(history.inputs[split.test])
    label = history.label[split.test]
    stop, review = (
        np.logical_or.reduce([f.rows for f in findings if f.band == band])
        for band in ("stop", "review")
    )
    return _figures(risk, label, forecaster.risk.bands.stop_at) | {
        "Failures sent to clear": (~stop & ~review)[label].mean(),
        "Readings sent to review": (review & ~stop).mean(),
        "Cox concordance": report_life(forecaster.life, history, split).concordance or np.nan,
        "CPU seconds for each fit": seconds,
    }


def _default_ebm(history: History, split: Split, seed: int) -> Figures:
    """With the published threshold: the cheapest in calibration, and the highest of equals."""
    values, label = history.inputs.values, history.label
    start = process_time()
    kinds = ["nominal" if f.categories else "continuous" for f in history.inputs.features]
    booster = ExplainableBoostingClassifier(feature_types=kinds, n_jobs=1, random_state=seed)
    booster.fit(values[split.fit], label[split.fit])
    seconds = process_time() - start
    risk = booster.predict_proba(values)[:, 1]
    calibration = Sample.of(risk[split.calibrate], label[split.calibrate], split.calibrate)
    threshold = THRESHOLDS[::-1][savings_by_threshold(calibration, MILL.costs)[::-1].argmax()]
    figures = _figures(risk[split.test], label[split.test], threshold)
    return figures | {"CPU seconds for each fit": seconds}


def _ceiling(history: History, split: Split, seed: int) -> Figures:
    """The rules that generated the data."""
    x = dict(zip(history.inputs.position, history.inputs.values.T, strict=True))
    certain = (
        ((x["temp_gap_k"] < 8.6) & (x["speed_rpm"] < 1_380))
        | (x["power_w"] < 3_500)
        | (x["power_w"] > 9_000)
        | (x["strain"] > 11_000 + 1_000 * x["grade"])
    )
    # A tool ends evenly between 200 and 240 min, and 4 times in 10 that is a failure.
    wear, step = x["tool_wear_min"], np.array([2, 3, 5])[x["grade"].astype(int)]
    worn = 0.4 * (wear >= 200) * step / np.maximum(240 - wear, step)
    risk = np.where(certain, 1, 0.001 + worn)
    return _figures(risk[split.test], history.label[split.test], MILL.costs.break_even_risk)


def _figures(risk: Floats, label: Mask, threshold: float) -> Figures:
    outcome = Outcome.at(threshold, Sample.of(risk, label, np.arange(len(risk))))
    return {
        "Average precision": average_precision_score(label, risk),
        "Brier score": brier_score_loss(label, risk),
        "Saving per 2,000": outcome.saving(MILL.costs),
        "Failures sent to stop": outcome.caught / outcome.failures,
        "False stops per 2,000": outcome.false_alarms,
    }


def _print_coverage(history: History, worn_out: Mask) -> None:
    """A life must be held out whole, so this takes the product's own splits."""
    counts = []
    for seed in SEEDS:
        split = three_way(history, seed)
        life = fit_heads(history, split, seed)[0].life
        assert isinstance(life, LifeHead)
        unexplained = history.failed & (risk_from_limits(life.limits, history.inputs.values) == 0)
        worn, other = (
            budget_coverage(life, history, split.test, f) for f in (worn_out, unexplained)
        )
        counts.append((worn.lives, worn.failed_inside, other.failed_inside))
    lives, worn_inside, failed_inside = np.sum(counts, axis=0)
    print(
        f"\nOf {lives} held-out tool lives, {worn_inside / lives:.1%} wore out inside their budget;"
        f" {failed_inside / lives:.1%} had any failure there that no limit explains."
    )
