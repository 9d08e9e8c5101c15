"""Divides a history so that what is alike by nature never stands on both sides."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from fleet.definitions import Definition
from scoring.ml.core.arrays import Ints
from scoring.ml.features.training_set import TrainingSet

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

    @property
    def all_but_test(self) -> Ints:
        return np.union1d(self.fit, self.calibrate)

    def fitted(self, definition: Definition) -> Ints:
        """What the risk model is fitted to. Where failures have run-ups, folds calibrate it."""
        return self.all_but_test if definition.has_run_ups else self.fit


def group_rows(data: TrainingSet) -> Grouping:
    """The largest unit of which there are enough: devices, lives, or else blocks of time."""
    enough = ENOUGH_RUN_UPS if data.definition.has_run_ups else ENOUGH_GROUPS
    for grouping in Grouping("device", data.device), Grouping("life", data.life):
        if len(np.unique(grouping.groups[data.label])) >= enough:
            return grouping
    rows = len(data.label)
    _, first_row, episode = np.unique(data.episode, return_index=True, return_inverse=True)
    return Grouping("block of time", first_row[episode] * TIME_BLOCKS // rows)


def folds(data: TrainingSet, rows: Ints, seed: int, count: int = FOLDS) -> list[tuple[Ints, Ints]]:
    """For each fold, the rows outside it and the rows in it."""
    label, groups = data.label[rows], group_rows(data).groups[rows]
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # A fold may lack failures.
        return [(rows[rest], rows[fold]) for rest, fold in splitter.split(label, label, groups)]


def three_way(data: TrainingSet, seed: int) -> Split:
    rest, test = folds(data, np.arange(len(data.label)), seed)[0]
    return Split(*folds(data, rest, seed)[0], test)
