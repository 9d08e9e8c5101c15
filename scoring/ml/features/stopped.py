"""The one rule for when a machine is stopped, so that its sensors say nothing of its health."""

import numpy as np

from scoring.ml.core.arrays import Floats, Mask

STOPPED_SHARE = 0.05  # Of its top speed. A tachometer at rest seldom reads exactly zero.
TOP_QUANTILE = 0.98


def stopped_below(speeds: Floats) -> float:
    """From speeds that the machine has run at. Missing ones are left out."""
    known = np.abs(speeds[~np.isnan(speeds)])
    return STOPPED_SHARE * float(np.quantile(known, TOP_QUANTILE)) if len(known) else 0.0


def is_stopped(speeds: Floats, below: float) -> Mask:
    return np.abs(speeds) <= below
