"""The simplest rival of a model: one threshold on one channel or derived quantity."""

import numpy as np

from scoring.ml.core.arrays import Floats
from scoring.ml.features.training_set import TrainingSet
from scoring.ml.limits.learned import Condition
from scoring.ml.risk.sample import peaks


def best_threshold_rule(data: TrainingSet) -> Condition | None:
    """The one that would have saved most over this training set. None if nothing is numeric."""
    costs, present = data.definition.costs, data.inputs.present
    timely, healthy = data.known & data.is_timely, data.known & ~data.label
    best, most = None, -np.inf
    for column in present.informative():
        for sign in () if present.features[column].categories else (1, -1):
            x = np.nan_to_num(sign * present.values[:, column], nan=-np.inf)
            failing, _ = peaks(x[timely], data.episode[timely])
            quiet, shares = peaks(x[healthy], data.episode[healthy], data.episode_share[healthy])
            if not len(cuts := np.unique(failing[np.isfinite(failing)])):
                continue
            caught = _weight_from(cuts, failing, np.ones(len(failing)))
            alerts = caught + _weight_from(cuts, quiet, shares)
            savings = caught * costs.efficacy * costs.failure - alerts * costs.intervention
            if savings.max() > most:
                # Halfway to the next healthy value, so that a slightly milder failure is caught.
                most, lowest = savings.max(), cuts[savings.argmax()]
                below = quiet[np.isfinite(quiet) & (quiet < lowest)]
                cut = (lowest + below.max()) / 2 if len(below) else np.nextafter(lowest, -np.inf)
                best = Condition(column, "over" if sign > 0 else "under", float(sign * cut))
    return best


def _weight_from(cuts: Floats, values: Floats, weights: Floats) -> Floats:
    order = np.argsort(values)
    return np.append(np.cumsum(weights[order][::-1])[::-1], 0)[values[order].searchsorted(cuts)]
