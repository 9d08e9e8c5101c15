"""The statistics behind a life estimate, for the model report."""

from contextlib import suppress

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter

from scoring.ml.core.arrays import Ints, Mask
from scoring.ml.core.curves import Curve
from scoring.ml.features.splits import Split
from scoring.ml.features.training_set import TrainingSet
from scoring.ml.life.by_age import AgeLifeHead
from scoring.ml.life.cox import converges
from scoring.ml.life.report import AgeLifeReport, Coverage, HazardRatio
from scoring.ml.limits.learned import risk_from_limits

PENALIZER = 0.001
MAX_ROWS = 20_000


def report_life(head: AgeLifeHead, data: TrainingSet, split: Split) -> AgeLifeReport:
    """The Cox model and the curves count each reading as a subject, and every kind of failure.

    That shows what the load does, but understates the risk over a whole life. The served budget
    does not come from them.
    """
    unexplained = data.failed & (risk_from_limits(head.limits, data.inputs.values) == 0)
    report = AgeLifeReport(budget_coverage(head, data, split.test, unexplained))
    fit, test = (_subjects(head, data, rows) for rows in (split.fit, split.test))
    report.survival = _survival(head, data, fit)
    cox = CoxPHFitter(penalizer=PENALIZER)
    can_fit = head.covariates and fit["failed"].any()
    if can_fit and converges(cox, fit, duration_col="age", event_col="failed"):
        report.hazard_ratios = _hazard_ratios(cox, head, data, fit)
        with suppress(ZeroDivisionError):  # No held-out failure to rank.
            report.concordance = float(cox.score(test, scoring_method="concordance_index"))
    return report


def budget_coverage(head: AgeLifeHead, data: TrainingSet, rows: Ints, worn_out: Mask) -> Coverage:
    """Of the lives that start in `rows`."""
    lives, first = np.unique(data.life, return_index=True)
    age = data.inputs.values[:, head.age_column]
    promised_until = age[first] + head.remaining(data.inputs.values[first], head.ceiling)
    inside = worn_out & (age < promised_until[data.life])
    counted = lives[np.isin(first, rows) & ~np.isnan(promised_until)]
    return Coverage(len(counted), int(np.isin(counted, data.life[inside]).sum()))


def _subjects(head: AgeLifeHead, data: TrainingSet, rows: Ints) -> pd.DataFrame:
    rows = rows[:: len(rows) // MAX_ROWS + 1]
    values = data.inputs.values[rows]
    load = {str(number): c.place(values) for number, c in enumerate(head.covariates)}
    columns = {**load, "age": values[:, head.age_column], "failed": data.failed[rows]}
    return pd.DataFrame(columns, index=rows).dropna()


def _hazard_ratios(
    cox: CoxPHFitter, head: AgeLifeHead, data: TrainingSet, fit: pd.DataFrame
) -> list[HazardRatio]:
    ratios = []
    logs = cox.summary[["coef", "coef lower 95%", "coef upper 95%"]]
    for number, covariate in enumerate(head.covariates):
        feature = data.inputs.features[covariate.column]
        step = 1 if feature.categories else float(f"{fit[str(number)].std():.1g}")
        if covariate.code is None:
            label, per = feature.label, f"{feature.show(step)} more"
        else:
            first = float(np.nanmin(data.inputs.values[:, covariate.column]))
            label = f"{feature.label} {feature.show(covariate.code)}"
            per = f"against {feature.show(first)}"
        ratios.append(HazardRatio(label, per, *np.exp(step * logs.loc[str(number)]).tolist()))
    return ratios


def _survival(head: AgeLifeHead, data: TrainingSet, fit: pd.DataFrame) -> dict[str, Curve]:
    """Kaplan-Meier curves, by the first category if there is one."""
    names = ["All"] * len(fit)
    for column, feature in enumerate(data.inputs.features):
        if feature.categories:
            codes = data.inputs.values[fit.index, column]
            names = [f"{feature.label} {feature.show(code)}" for code in codes]
            break
    curves = {}
    for name, group in fit.groupby(np.array(names)):
        fitter = KaplanMeierFitter().fit(group["age"], group["failed"], timeline=head.ages)
        share = fitter.survival_function_.iloc[:, 0]
        curves[str(name)] = Curve(head.ages.round(3).tolist(), share.round(4).tolist())
    return curves
