"""Fits the life head: a Cox model over age, with the load as it varies within each life."""

import numpy as np
import pandas as pd
from lifelines import CoxTimeVaryingFitter
from scipy.stats import mannwhitneyu
from sklearn.isotonic import isotonic_regression

from scoring.ml.arrays import Floats, Ints, Mask
from scoring.ml.features import Inputs
from scoring.ml.history import History
from scoring.ml.life.cox import converges
from scoring.ml.life.head import Covariate, LifeHead, age_limits
from scoring.ml.risk.limits import Limit, risk_from_limits

MIN_FAILURES = 10
SIGNIFICANCE = 0.01
AGE_BINS = 50
MAX_COVARIATES = 40
RANK_ROWS = 5_000
RIDGE = 5.0  # Derived quantities repeat their channels, which an unpenalised fit cannot bear.


class NoWearError(Exception):
    """The history cannot support a life estimate; the message says why."""


def fit_life(history: History, rows: Ints, limits: list[Limit]) -> LifeHead:
    """Each reading stands for the age since the one before, so a life counts once at every age."""
    age_channel = history.definition.age_channel
    if age_channel is None:
        raise NoWearError('no channel has the role "age"')
    age_column = history.inputs.position[age_channel]
    stop = history.inputs.values[:, age_column]
    start = pd.Series(stop).groupby(history.life).ffill().groupby(history.life).shift().to_numpy()
    rows = rows[stop[rows] > start[rows]]
    if not len(rows):
        raise NoWearError("the age never grows from one reading to the next")
    inputs, start, stop = history.inputs[rows], start[rows], stop[rows]
    failed = history.failed[rows] & (risk_from_limits(limits, inputs.values) == 0)
    ages = np.linspace(start.min(), stop.max(), AGE_BINS + 1)
    covariates = _covariates(inputs, age_channel)
    ratios: Floats
    if doubt := _doubt_of_wear(stop, failed):
        if not age_limits(limits, inputs.features, age_column):
            raise NoWearError(doubt)
        failed, ratios = np.zeros_like(failed), np.ones(len(failed))  # Only the limits end a life.
    else:
        ratios = _fit_cox(covariates, inputs, start, stop, failed)
    return LifeHead(
        age_column,
        step=float(np.median(stop - start)),
        ages=ages,
        hazard=_wear_out_hazard(ages, start, stop, failed, ratios),
        covariates=covariates,
        ceiling=history.definition.policy.wear_out_ceiling,
        limits=limits,
    )


def _doubt_of_wear(age: Floats, failed: Mask) -> str | None:
    if failed.sum() < MIN_FAILURES or failed.all():
        return f"it takes {MIN_FAILURES} failures at a known age"
    if mannwhitneyu(age[failed], age[~failed], alternative="greater").pvalue > SIGNIFICANCE:
        return "failures do not become more likely with age"
    return None


def _covariates(inputs: Inputs, age_channel: str) -> list[Covariate]:
    """The load: whatever varies, is nearly always known, and is not made from the age."""
    covariates = []
    for column, feature in enumerate(inputs.features):
        values = inputs.values[:, column]
        known = values[~np.isnan(values)]
        if age_channel in feature.channels or len(known) < 0.9 * len(values) or not np.ptp(known):
            continue
        for code in np.unique(known)[1:].tolist() if feature.categories else [None]:
            x = known if code is None else known == code
            covariates.append(Covariate(column, code, *map(float, (x.mean(), x.min(), x.max()))))
    return _independent(covariates, inputs)


def _independent(covariates: list[Covariate], inputs: Inputs) -> list[Covariate]:
    """Without those that are sums of others. Derived quantities come last, and are kept first."""
    kept: list[Covariate] = []
    values = inputs.values[:: len(inputs) // RANK_ROWS + 1]
    for candidate in reversed(covariates[-MAX_COVARIATES:]):
        load = np.nan_to_num(np.column_stack([c.centred(values) for c in [candidate, *kept]]))
        load -= load.mean(axis=0)
        if np.linalg.matrix_rank(load / (np.abs(load).max(axis=0) + 1e-300), rtol=1e-6) > len(kept):
            kept.insert(0, candidate)
    return kept


def _fit_cox(
    covariates: list[Covariate], inputs: Inputs, start: Floats, stop: Floats, failed: Mask
) -> Floats:
    """Set the coefficients, and give each row's hazard ratio."""
    if not covariates:
        return np.ones(len(inputs))
    load = np.nan_to_num(np.column_stack([c.centred(inputs.values) for c in covariates]))
    frame = pd.DataFrame(load).rename(columns=str)
    frame = frame.assign(start=start - start.min(), stop=stop - start.min(), failed=failed)
    cox = CoxTimeVaryingFitter(penalizer=RIDGE / len(frame))
    if not converges(cox, frame, event_col="failed"):
        return np.ones(len(inputs))  # The hazard by age still holds, for the mean load.
    for covariate, coefficient in zip(covariates, cox.params_, strict=True):
        covariate.coefficient = float(coefficient)
    return np.exp(load @ cox.params_.to_numpy())


def _wear_out_hazard(
    ages: Floats, start: Floats, stop: Floats, failed: Mask, ratios: Floats
) -> Floats:
    """The baseline hazard, made never to fall with age, less the rate at which the young fail."""
    exposure = np.diff([ratios @ (np.clip(age, start, stop) - start) for age in ages]) + 1e-12
    failures = np.histogram(stop[failed], ages)[0]
    rate = isotonic_regression(failures / exposure, sample_weight=exposure)
    young = np.cumsum(exposure) - exposure <= exposure.sum() / 4
    excess = np.maximum(rate - failures[young].sum() / exposure[young].sum(), 0)
    # The small slope keeps the curve invertible where nothing wears out.
    return np.concatenate([[0], np.cumsum(excess * np.diff(ages) + 1e-12)])
