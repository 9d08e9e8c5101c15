"""A fitted multi-layer perceptron as plain arrays."""

from typing import Any, Literal

import numpy as np
from msgspec import Struct

from scoring.ml.core.arrays import Floats


class Layer(Struct):
    weights: Floats
    bias: Floats

    def __call__(self, inputs: Floats) -> Floats:
        return inputs @ self.weights + self.bias


class Perceptron(Struct):
    layers: list[Layer]
    activation: Literal["relu", "tanh"]  # After every layer but the last.

    @classmethod
    def of(cls, regressor: Any) -> "Perceptron":
        """From scikit-learn's MLPRegressor."""
        return cls(list(map(Layer, regressor.coefs_, regressor.intercepts_)), regressor.activation)

    def __call__(self, x: Floats) -> Floats:
        for layer in self.layers[:-1]:
            x = np.tanh(layer(x)) if self.activation == "tanh" else np.maximum(layer(x), 0)
        return self.layers[-1](x)
