"""Models that were each fitted without some rows, as the one estimator that MAPIE calibrates."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from scoring.ml.core.arrays import Floats, Ints


class HeldOutModels(BaseEstimator):  # type: ignore[misc]
    """Its input is what the models take, and last the number of the one that has not seen it."""

    def __init__(self, models: Sequence[Callable[[Any], Floats]]) -> None:
        self.models = models
        self.fitted_ = True  # What MAPIE looks for.

    @staticmethod
    def input_of(values: Floats, model_numbers: Ints) -> Floats:
        return np.column_stack([values, model_numbers])

    def fit(self, x: Floats, y: Floats) -> "HeldOutModels":
        raise NotImplementedError("They come fitted.")

    def predict(self, x: Floats) -> Floats:
        """0 for a row that names no model."""
        found = np.zeros(len(x))
        for number, model in enumerate(self.models):
            if (rows := x[:, -1] == number).any():
                found[rows] = model(x[rows, :-1])
        return found
