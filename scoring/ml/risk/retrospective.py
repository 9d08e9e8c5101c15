"""What set the devices that failed apart. It reads their last day, so it forecasts nothing."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from scoring.ml.core.arrays import Floats, Mask
from scoring.ml.features.training_set import TrainingSet
from scoring.ml.risk.costs import Outcome
from scoring.ml.risk.report import CUTS, CutOff, Method, Retrospective
from scoring.ml.risk.sample import Sample

FOREST, BOOSTING = "Random forest", "Gradient boosting"
FOLDS = 10
TREES = 100
MAX_ROWS_PER_TREE = 3_000
LAST_READINGS = 4
SHOWN_FEATURES = 15
LARGEST = 1e30  # The forest works in 32 bits.


def retrospective(data: TrainingSet, seed: int) -> Retrospective | None:
    """None unless enough devices failed, and enough did not. It takes every reading."""
    failures = len(np.unique(data.device[data.failed]))
    if data.stride > 1 or min(failures, data.device.max() + 1 - failures) < FOLDS:
        return None
    records, failed = device_records(data)
    scores, importance = cross_validate(records, failed, seed)
    methods = []
    for name, score in scores.items():
        sample = Sample.of(score, failed)
        cut_offs = [CutOff(cut, Outcome.at(cut, sample)) for cut in CUTS if cut >= 0.1]
        methods.append(Method(name, float(roc_auc_score(failed, score)), cut_offs))
    largest = importance.nlargest(SHOWN_FEATURES)
    return Retrospective(
        len(failed), methods, [(str(k), round(100 * float(v), 1)) for k, v in largest.items()]
    )


def device_records(data: TrainingSet) -> tuple[pd.DataFrame, Mask]:
    """A row for each device, from its record up to its first failure; and whether it had one."""
    earlier_failures = pd.Series(data.failed).groupby(data.device).cumsum() - data.failed
    rows = np.flatnonzero(earlier_failures == 0)
    device, present = data.device[rows], data.inputs.present[rows]
    last = rows[np.diff(device, append=-1) != 0]

    labels = [feature.label for feature in present.features]
    values = pd.DataFrame(present.values, device, labels).iloc[:, present.informative()]
    each = values.groupby(level=0)
    mean, deviation = each.mean(), each.std()
    latest = each.tail(LAST_READINGS).groupby(level=0)
    z_score = np.maximum(latest.max() - mean, mean - latest.min()) / deviation.where(deviation > 0)
    time = data.readings["time"].iloc[rows].groupby(device)
    ending = data.inputs[last]
    recent = pd.DataFrame(ending.values, columns=[feature.label for feature in ending.features])
    parts = [
        mean.add_prefix("mean "),
        deviation.add_prefix("deviation of "),
        each.last().add_prefix("last "),
        (each.last() - each.first()).add_prefix("whole drift of "),
        pd.DataFrame(z_score).add_prefix("largest last z-score of "),
        time.size().rename("number of readings"),
        time.diff().dt.total_seconds().groupby(device).max().rename("longest gap"),
        recent.iloc[:, [c for c in ending.informative() if c >= len(labels)]],
    ]
    return pd.concat(parts, axis=1).fillna(0).clip(-LARGEST, LARGEST), data.failed[last]


def cross_validate(
    records: pd.DataFrame, failed: Mask, seed: int
) -> tuple[dict[str, Floats], "pd.Series[float]"]:
    """By each method, each device's score from a fit without it; and the forest's importances."""
    values = records.to_numpy(np.float32)
    scores: dict[str, Floats] = {name: np.zeros(len(failed)) for name in (FOREST, BOOSTING)}
    importance = np.zeros(records.shape[1])
    for rest, fold in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(values, failed):
        methods = {
            FOREST: RandomForestClassifier(
                TREES,
                criterion="entropy",
                max_features=0.2,
                class_weight="balanced_subsample",
                max_samples=min(len(rest), MAX_ROWS_PER_TREE),
                random_state=seed,
            ),
            BOOSTING: HistGradientBoostingClassifier(
                max_iter=TREES,
                max_leaf_nodes=8,
                min_samples_leaf=10,
                max_features=0.3,
                l2_regularization=1,
                random_state=seed,
            ),
        }
        for name, method in methods.items():
            method.fit(values[rest], failed[rest])
            scores[name][fold] = method.predict_proba(values[fold])[:, 1]
        importance += methods[FOREST].feature_importances_ / FOLDS
    return scores, pd.Series(importance, records.columns)
