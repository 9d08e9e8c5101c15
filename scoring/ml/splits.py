"""Divides a history so that what is alike by nature never stands on both sides."""

from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from scoring.ml.arrays import Ints
from scoring.ml.history import History

FOLDS = 5
ENOUGH_GROUPS = 20  # With failures in them; fewer would leave a fold to one or two.
ENOUGH_RUN_UPS = 10  # Where readings tell of one another, a small fold beats a shared device.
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
    is_serial = history.definition.horizon or history.definition.history
    enough = ENOUGH_RUN_UPS if is_serial else ENOUGH_GROUPS
    for grouping in Grouping("device", history.device), Grouping("life", history.life):
        if len(np.unique(grouping.groups[history.label])) >= enough:
            return grouping
    rows = len(history.label)
    _, first_row, episode = np.unique(history.episode, return_index=True, return_inverse=True)
    return Grouping("block of time", first_row[episode] * TIME_BLOCKS // rows)


def folds(history: History, rows: Ints, seed: int, count: int = FOLDS) -> list[tuple[Ints, Ints]]:
    """For each fold, the rows outside it and the rows in it."""
    label, groups = history.label[rows], group_rows(history).groups[rows]
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    return [(rows[rest], rows[fold]) for rest, fold in splitter.split(label, label, groups)]


def three_way(history: History, seed: int) -> Split:
    rest, test = folds(history, np.arange(len(history.label)), seed)[0]
    return Split(*folds(history, rest, seed)[0], test)
