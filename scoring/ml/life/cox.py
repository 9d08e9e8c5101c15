"""Fits a lifelines Cox model, and takes no answer from a fit that has not converged."""

import warnings
from typing import Any

import pandas as pd
from lifelines.exceptions import ConvergenceError, ConvergenceWarning

STEP_SIZES = (0.5, 0.1)  # lifelines' own overshoots on skewed inputs, and then only warns.


def converges(fitter: Any, frame: pd.DataFrame, **columns: str) -> bool:
    for step_size in STEP_SIZES:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.simplefilter("ignore", RuntimeWarning)
            warnings.filterwarnings("error", "Newton-Raphson failed")
            try:
                fitter.fit(frame, **columns, fit_options={"step_size": step_size})
            except (ConvergenceError, ConvergenceWarning):
                continue
        return True
    return False
