"""What alerting at each cut-off would have done, on machines that the model had not seen."""

import numpy as np
import pandas as pd

from scoring.ml.core.arrays import Floats, Ints
from scoring.ml.features.training_set import SECONDS_A_DAY, TrainingSet
from scoring.ml.risk.costs import Outcome
from scoring.ml.risk.report import CUTS, Backtest, Warnings
from scoring.ml.risk.sample import Sample


def backtest(data: TrainingSet, rows: Ints, risk: Floats, own_cuts: list[float]) -> Backtest:
    """`risk` is for `rows`. A false alert covers one horizon, so a longer one counts again."""
    cadence = data.definition.cadence.total_seconds()
    label, episode, device = data.label[rows], data.episode[rows], data.device[rows]
    sample, lead = Sample.of_rows(data, rows, risk), data.lead[rows]
    never_fails = ~np.isin(device, data.device[data.failed])
    healthy_days = data.weight[rows][~label].sum() * cadence / SECONDS_A_DAY
    cut_offs = []
    for cut in sorted({*CUTS, *own_cuts}):
        flagged, outcome = risk >= cut, Outcome.at(cut, sample)
        early = flagged & data.is_timely[rows]
        days = pd.Series(lead[early] / SECONDS_A_DAY).groupby(episode[early]).max()
        cut_offs.append(
            Warnings(
                cut,
                outcome,
                warned=len(days),
                days_of_warning=float(days.median()) if len(days) else None,
                false_devices=len(np.unique(device[flagged & never_fails])),
                false_alert_rate=float(1_000 * outcome.false_alarms / (healthy_days or 1)),
            )
        )
    days_watched = float(data.weight[rows].sum()) * cadence / SECONDS_A_DAY
    return Backtest(len(np.unique(device)), days_watched, cut_offs)
