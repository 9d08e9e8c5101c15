"""Forecasts the failures of real drives, and repeats the published retrospective study."""

import os

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.fleets import DRIVE_TYPE, drives, history_of
from benchmarks.measuring import print_table
from fleet.definitions import parse_definition
from scoring.ml.assess import assess
from scoring.ml.features.training_set import build_training_set
from scoring.ml.risk.retrospective import cross_validate, device_records
from scoring.ml.training import train

SEEDS = range(int(os.environ.get("SPLITS", "3")))
FALSE_DEVICES = 26
FALSE_ALARMS = 17


def main() -> None:
    frame, source = drives(), DRIVE_TYPE.read_text()
    print("Forecast: each device-day is labelled by a failure within 7 days; 5 folds by device.\n")
    figures = pd.DataFrame(_forecast(source, frame, seed) for seed in SEEDS)
    _print(figures.set_axis([f"Split {seed}" for seed in SEEDS]))

    print("\nLook-back: one row for each device; 10 folds.\n")
    records, failed = device_records(
        build_training_set(parse_definition(source), *history_of(frame))
    )
    rows = [
        {
            "method": method,
            "AUC": roc_auc_score(failed, score),
            f"Caught at {FALSE_ALARMS} false alarms": np.count_nonzero(
                score[failed] > np.sort(score[~failed])[-FALSE_ALARMS - 1]
            ),
        }
        for seed in SEEDS
        for method, score in cross_validate(records, failed, seed)[0].items()
    ]
    _print(pd.DataFrame(rows).groupby("method", sort=False).mean(), with_mean=False)


def _forecast(source: str, frame: pd.DataFrame, seed: int) -> dict[str, float]:
    failed = frame.groupby("device")["failure"].max()
    failure = frame["time"].where(frame["failure"] == 1).groupby(frame["device"]).transform("min")
    days = frame.assign(lead=(failure - frame["time"]).dt.days, risk=np.nan)[
        ~(frame["time"] > failure)
    ]
    for _, fold in StratifiedKFold(5, shuffle=True, random_state=seed).split(failed, failed):
        tested = failed.index[fold]
        model, _ = train(source, *history_of(frame[~frame["device"].isin(tested)]))
        readings, _ = history_of(frame.loc[days.index[days["device"].isin(tested)]])
        verdicts = assess(model.definition, model, readings)
        days.loc[readings.index, "risk"] = np.array([v.risk for v in verdicts], dtype=float)

    healthy_peaks = days[days["lead"].isna()].groupby("device")["risk"].max()
    cut = healthy_peaks.nlargest(FALSE_DEVICES + 1).iloc[-1]
    warned = days["lead"].between(1, 7) & (days["risk"] > cut)
    return {
        "AUC": roc_auc_score(days["lead"] <= 7, days["risk"]),
        "Average precision": average_precision_score(days["lead"] <= 7, days["risk"]),
        f"Warned of {failed.sum()}, at {FALSE_DEVICES} false devices": (
            days.loc[warned, "device"].nunique()
        ),
    }


def _print(figures: pd.DataFrame, *, with_mean: bool = True) -> None:
    if with_mean:
        figures.loc["Mean"] = figures.mean()
    rows = ([name, *(f"{value:.3g}" for value in row)] for name, row in figures.iterrows())
    print_table(["", *figures.columns], rows)
