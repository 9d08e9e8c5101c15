"""The textbook detectors, on a type's plain numeric channels, to set beside the product."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from sklearn.covariance import EmpiricalCovariance
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest

from benchmarks.anomaly_sets import Labelled
from fleet.definitions import parse_definition
from scoring.ml.anomaly.thresholds import DEFAULT_RATE
from scoring.ml.core.arrays import Floats

Scorer = Callable[[Floats], Floats]


def _limits(_healthy: Floats) -> Scorer:
    return lambda rows: np.abs(rows).max(axis=1)


def _mahalanobis(healthy: Floats) -> Scorer:
    covariance = EmpiricalCovariance().fit(healthy)
    return lambda rows: np.sqrt(covariance.mahalanobis(rows))


def _pca(healthy: Floats) -> Scorer:
    """Hotelling's T² and the squared prediction error, each over its own limit."""
    pca = PCA(0.9).fit(healthy)

    def both(rows: Floats) -> Floats:
        scores = pca.transform(rows)
        error = ((rows - pca.inverse_transform(scores)) ** 2).sum(axis=1)
        return np.column_stack([(scores**2 / pca.explained_variance_).sum(axis=1), error + 1e-9])

    limits = np.quantile(both(healthy), 1 - DEFAULT_RATE, axis=0)
    return lambda rows: (both(rows) / limits).max(axis=1)


def _forest(healthy: Floats) -> Scorer:
    forest = IsolationForest(random_state=0).fit(healthy)
    return lambda rows: -forest.score_samples(rows)


METHODS = {
    "Limits on each channel": _limits,
    "Mahalanobis distance": _mahalanobis,
    "PCA, T² and SPE": _pca,
    "Isolation forest": _forest,
}


def textbook_scores(data: Labelled) -> Iterator[tuple[str, "pd.Series[float]"]]:
    """A fit for each device. Above 1 is past the quantile of its healthy rows' own scores."""
    channels = parse_definition(data.type_source).channels
    names = [name for name, channel in channels.items() if channel.kind == "number"]
    test = data.test.reset_index(drop=True)
    for label, fit in METHODS.items():
        scores = pd.Series(np.nan, test.index)
        for device, healthy in data.healthy.groupby("device")[names]:
            rows = test["device"] == device
            learned, later = (
                ((part - healthy.mean()) / healthy.std().replace(0, 1)).fillna(0).to_numpy()
                for part in (healthy, test.loc[rows, names])
            )
            score = fit(learned)
            scores[rows] = score(later) / np.quantile(score(learned), 1 - DEFAULT_RATE)
        yield label, scores
