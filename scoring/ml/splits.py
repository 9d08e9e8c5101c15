"""Divides a history so that what is alike by nature never stands on both sides."""

from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from scoring.ml.arrays import Ints, Mask
from scoring.ml.history import History

FOLDS = 5
ENOUGH_GROUPS = 20  # With failures in them; fewer would leave a fold to one or two.
TIME_BLOCKS = 100


class Grouping(NamedTuple):
    unit: str
    groups: Ints


class Split(NamedTuple):
    """Row numbers: 64%, 16% and 20% of a history."""

    fit: Ints
    calibrate: Ints
    test: Ints


def group_rows(history: History) -> Grouping:
    """The largest unit of which there are enough: devices, lives, or else blocks of time."""
    for grouping in Grouping("device", history.device), Grouping("life", history.life):
        if len(np.unique(grouping.groups[history.label])) >= ENOUGH_GROUPS:
            return grouping
    rows = len(history.label)
    return Grouping("block of time", np.arange(rows) * TIME_BLOCKS // rows)


def folds(label: Mask, groups: Ints, seed: int) -> list[tuple[Ints, Ints]]:
    splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
    return list(splitter.split(label, label, groups))


def three_way(label: Mask, groups: Ints, seed: int) -> Split:
    rest, test = folds(label, groups, seed)[0]
    fit, calibrate = folds(label[rest], groups[rest], seed)[0]
    return Split(rest[fit], rest[calibrate], test)
