"""Fits the curve that turns a model's log-odds into risks that come true."""

import numpy as np
from scipy import optimize
from scipy.special import expit

from scoring.ml.core.arrays import Floats, Mask
from scoring.ml.risk.additive import Scaling

SLOPES = (0.1, 2)
STEADYING = 0.5  # The pull towards leaving the log-odds as they are, in failures.


def most_certain(failures: int) -> float:
    """Even if every warning so far came true, the next may not."""
    return (failures + 0.5) / (failures + 1)


def fit_scaling(log_odds: Floats, label: Mask, weight: Floats, failures: int) -> Scaling:
    """Platt scaling with a ceiling, from held-out log-odds.

    The ceiling is for the machines that look as bad as any, and yet run on. The readings before
    one failure count together as one case.
    """
    highest = most_certain(failures)
    if label.all() or not label.any():
        return Scaling(ceiling=highest)
    cases = weight * failures / weight[label].sum()
    centre = float(np.average(log_odds[label], weights=weight[label]))

    def loss(parameters: Floats) -> float:
        slope, shift, ceiling = parameters
        risk = ceiling * expit(slope * (log_odds - centre) + centre + shift)
        likelihood = np.log(np.where(label, risk, 1 - risk) + 1e-300)
        return STEADYING * ((slope - 1) ** 2 + shift**2 / 4) - float(cases @ likelihood)

    bounds = [SLOPES, (None, None), (0.05, highest)]
    slope, shift, ceiling = optimize.minimize(loss, [1, 0, highest], bounds=bounds).x.tolist()
    return Scaling(slope, centre * (1 - slope) + shift, ceiling)
