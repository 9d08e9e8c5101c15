"""Fits a detector with its library, and takes the arrays out of it."""

import warnings
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from fleet.validation.errors import InputError
from scoring.ml.anomaly.detectors import Dense, Detector, Forest, GlassBox, Kind, Tree, sequences
from scoring.ml.core.arrays import Floats, Ints
from scoring.ml.core.perceptron import Perceptron


def fit_detector(kind: Kind, inputs: Floats, earlier: Ints, rows: Ints, seed: int) -> Detector:
    match kind:
        case Kind.GLASS_BOX:
            return GlassBox()  # It is the baseline itself.
        case Kind.FOREST:
            return export_forest(IsolationForest(random_state=seed).fit(inputs[rows]))
        case Kind.DENSE:
            return Dense(Perceptron.of(fit_network(inputs[rows], seed)))
        case Kind.LSTM:
            if not find_spec("torch"):
                raise InputError("The LSTM needs PyTorch. Install it: pip install torch")
            from scoring.ml.anomaly.lstm_fitting import fit_lstm

            return fit_lstm(sequences(inputs, earlier, rows), seed).export()


def fit_network(inputs: Floats, seed: int) -> MLPRegressor:
    # A middle layer as wide as the input would only copy it.
    middle = int(np.clip(inputs.shape[1] // 3, 1, 16))
    network = MLPRegressor(
        hidden_layer_sizes=(32, middle, 32), activation="tanh", max_iter=100, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return network.fit(inputs, inputs if inputs.shape[1] > 1 else inputs[:, 0])


def export_forest(forest: IsolationForest) -> Forest:
    trees = [_export_tree(estimator.tree_) for estimator in forest.estimators_]
    return Forest(trees, float(_usual_depth(np.array(forest.max_samples_))))


def _export_tree(tree: Any) -> Tree:
    is_leaf, nodes = tree.children_left < 0, np.arange(tree.node_count)
    return Tree(
        feature=tree.feature.clip(0).tolist(),
        cut=tree.threshold,
        left=np.where(is_leaf, nodes, tree.children_left).tolist(),
        right=np.where(is_leaf, nodes, tree.children_right).tolist(),
        depth=tree.compute_node_depths() - 1 + _usual_depth(tree.n_node_samples),
        height=int(tree.max_depth),
    )


def _usual_depth(rows: Floats) -> Floats:
    """Of a leaf in a random tree over so many rows."""
    harmonic = np.log(np.maximum(rows - 1, 1)) + np.euler_gamma
    return np.where(rows > 2, 2 * harmonic - 2 * (rows - 1) / rows, rows - 1)
