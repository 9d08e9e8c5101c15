"""The statistics behind a life estimate, for the model report."""

from contextlib import suppress

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter
from msgspec import Struct

from scoring.ml.arrays import Ints, Mask
from scoring.ml.history import History
from scoring.ml.life.cox import converges
from scoring.ml.life.head import LifeHead
from scoring.ml.risk.evaluation import Curve
from scoring.ml.risk.limits import risk_from_limits
from scoring.ml.splits import Split

PENALIZER = 0.001
MAX_ROWS = 20_000


class HazardRatio(Struct):
    label: str
    per: str  # The step to which the ratio applies.
    ratio: float
    low: float  # With `high`, the 95% interval.
    high: float


class Coverage(Struct):
    """Held-out lives, and those with a failure inside the budget that they had when new."""

    lives: int
    failed_inside: int


class LifeReport(Struct):
    coverage: Coverage
    concordance: float | None = None
    hazard_ratios: list[HazardRatio] = []
    survival: dict[str, Curve] = {}


def report_life(head: LifeHead, history: History, split: Split) -> LifeReport:
    """The Cox model and the curves count each reading as a subject, and every kind of failure.

    That shows what the load does, but understates the risk over a whole life. The served budget
    does not come from them.
    """
    unexplained = history.failed & (risk_from_limits(head.limits, history.inputs.values) == 0)
    report = LifeReport(budget_coverage(head, history, split.test, unexplained))
    fit, test = (_subjects(head, history, rows) for rows in (split.fit, split.test))
    report.survival = _survival(head, history, fit)
    cox = CoxPHFitter(penalizer=PENALIZER)
    can_fit = head.covariates and fit["failed"].any()
    if can_fit and converges(cox, fit, duration_col="age", event_col="failed"):
        report.hazard_ratios = _hazard_ratios(cox, head, history, fit)
        with suppress(ZeroDivisionError):  # No held-out failure to rank.
            report.concordance = float(cox.score(test, scoring_method="concordance_index"))
    return report


def budget_coverage(head: LifeHead, history: History, rows: Ints, worn_out: Mask) -> Coverage:
    """Of the lives that start in `rows`."""
    lives, first = np.unique(history.life, return_index=True)
    age = history.inputs.values[:, head.age_column]
    promised_until = age[first] + head.remaining(history.inputs.values[first], head.ceiling)
    inside = worn_out & (age < promised_until[history.life])
    counted = lives[np.isin(first, rows) & ~np.isnan(promised_until)]
    return Coverage(len(counted), int(np.isin(counted, history.life[inside]).sum()))


def _subjects(head: LifeHead, history: History, rows: Ints) -> pd.DataFrame:
    rows = rows[:: len(rows) // MAX_ROWS + 1]
    values = history.inputs.values[rows]
    load = {str(number): c.centred(values) for number, c in enumerate(head.covariates)}
    columns = {**load, "age": values[:, head.age_column], "failed": history.failed[rows]}
    return pd.DataFrame(columns, index=rows).dropna()


def _hazard_ratios(
    cox: CoxPHFitter, head: LifeHead, history: History, fit: pd.DataFrame
) -> list[HazardRatio]:
    ratios = []
    logs = cox.summary[["coef", "coef lower 95%", "coef upper 95%"]]
    for number, covariate in enumerate(head.covariates):
        feature = history.inputs.features[covariate.column]
        step = 1 if feature.categories else float(f"{fit[str(number)].std():.1g}")
        if covariate.code is None:
            label, per = feature.label, f"{feature.show(step)} more"
        else:
            first = float(np.nanmin(history.inputs.values[:, covariate.column]))
            label = f"{feature.label} {feature.show(covariate.code)}"
            per = f"against {feature.show(first)}"
        ratios.append(HazardRatio(label, per, *np.exp(step * logs.loc[str(number)]).tolist()))
    return ratios


def _survival(head: LifeHead, history: History, fit: pd.DataFrame) -> dict[str, Curve]:
    """Kaplan-Meier curves, by the first category if there is one."""
    names = ["All"] * len(fit)
    for column, feature in enumerate(history.inputs.features):
        if feature.categories:
            codes = history.inputs.values[fit.index, column]
            names = [f"{feature.label} {feature.show(code)}" for code in codes]
            break
    curves = {}
    for name, group in fit.groupby(np.array(names)):
        fitter = KaplanMeierFitter().fit(group["age"], group["failed"], timeline=head.ages)
        share = fitter.survival_function_.iloc[:, 0]
        curves[str(name)] = Curve(head.ages.round(3).tolist(), share.round(4).tolist())
    return curves
