"""How far short of its estimate a life may fall, by split conformal prediction."""

import numpy as np
from mapie.conformity_scores import AbsoluteConformityScore
from mapie.regression import SplitConformalRegressor
from sklearn.base import RegressorMixin

from scoring.ml.core.arrays import Floats
from scoring.ml.core.held_out import HeldOutModels
from scoring.ml.life.by_trend import CHANCES, ErrorQuantiles

ESTIMATE_BINS = 16
MIN_BIN_ROWS = 100
DRAWS = 400  # For each bin. MAPIE takes no weights, so rows are drawn by theirs.


class LifeRegressor(RegressorMixin, HeldOutModels):  # type: ignore[misc]
    pass


def error_quantiles(
    regressor: LifeRegressor, x: Floats, left: Floats, weight: Floats, failures: int
) -> ErrorQuantiles:
    """In bins of equal width, each joined to the next until it has rows enough."""
    estimate = regressor.predict(x)
    order = np.argsort(estimate)
    edges = estimate[order].searchsorted(np.linspace(0, estimate.max(), ESTIMATE_BINS + 1)[1:-1])
    splits = [0]
    for edge in edges.tolist():
        if min(edge - splits[-1], len(order) - edge) >= MIN_BIN_ROWS:
            splits.append(edge)

    centres, errors = [], []
    for rows in np.split(order, splits[1:]):
        rows = rows[np.argsort((left - estimate)[rows])]
        total = np.cumsum(weight[rows])
        drawn = rows[total.searchsorted((np.arange(DRAWS) + 0.5) / DRAWS * total[-1])]
        worst, median = (left - estimate)[[rows[0], drawn[DRAWS // 2]]]
        centres.append(estimate[rows].mean())
        errors.append([worst, *_lower_bounds(regressor, x[drawn], left[drawn]), median])
    lives = np.maximum(np.array(centres)[:, None] + errors, 0)
    return ErrorQuantiles(np.array(centres), np.maximum.accumulate(lives, axis=1), failures)


def _lower_bounds(regressor: LifeRegressor, x: Floats, left: Floats) -> Floats:
    """The error at each of CHANCES between the ends: an interval misses as often on either side."""
    conformal = SplitConformalRegressor(
        regressor, (1 - 2 * CHANCES[1:-1]).tolist(), AbsoluteConformityScore(sym=False), prefit=True
    )
    estimate, interval = conformal.conformalize(x, left).predict_interval(x[:1])
    return interval[0, 0] - estimate[0]
