"""Keeps only the limits that hold up on readings which the search has not seen."""

import numpy as np
from scipy.stats import binom

from scoring.ml.core.arrays import Ints, Mask
from scoring.ml.features.splits import folds
from scoring.ml.features.training_set import TrainingSet
from scoring.ml.limits.learned import Limit, crosses
from scoring.ml.limits.rule_search import find_rules

FOLDS = 4
MAX_SEARCH_ROWS = 60_000
MIN_HELD_OUT_FAILURES = 2  # Different failures: the days before one of them count once.
MIN_HELD_OUT_PRECISION = 0.75
LUCK = 1e-7  # The search tries about a million rules.
SAME_RULE_OVERLAP = 0.5


def learn_limits(data: TrainingSet, rows: Ints, seed: int) -> list[Limit]:
    """The whole search is repeated without each fold, and what it finds is tried on that fold."""
    # A limit tells that a machine is failing, where a trend must tell how soon it will.
    if data.trends and data.definition.horizon:
        return []
    data, rows = data.without_trends(), rows[data.known[rows]]
    if len(rows) > MAX_SEARCH_ROWS:
        rows = np.sort(np.random.default_rng(seed).choice(rows, MAX_SEARCH_ROWS, replace=False))
    values, label = data.inputs.values[rows], data.label[rows]
    episode = data.episode[rows]
    found = find_rules(data.inputs[rows], label)
    rules = [rule for rule in found if _is_beyond_luck(crosses(rule, values), label, episode)]
    if not rules:
        return []
    covered = [crosses(rule, values) for rule in rules]
    held_out = [np.zeros(len(rows), dtype=bool) for _ in rules]
    for rest, fold in folds(data, rows, seed, FOLDS):
        others = [crosses(r, values) for r in find_rules(data.inputs[rest], data.label[rest])]
        for ours, flagged in zip(covered, held_out, strict=True):
            flagged |= _likest(ours, others) & np.isin(rows, fold)

    limits = []
    for rule, ours, flagged in zip(rules, covered, held_out, strict=True):
        failures = len(np.unique(episode[flagged & label]))
        example = values[np.argmax((ours & label) / np.sum(covered, axis=0).clip(1))]
        if failures >= MIN_HELD_OUT_FAILURES and label[flagged].mean() >= MIN_HELD_OUT_PRECISION:
            limits.append(Limit(rule, *_counts(ours, label), *_counts(flagged, label), example))
    return sorted(limits, key=lambda limit: -limit.failed)


def _is_beyond_luck(covered: Mask, label: Mask, episode: Ints) -> bool:
    """A fluke repeats from fold to fold, since folds share most of their rows."""
    failures, episodes, all_failures, all_episodes = (
        len(np.unique(episode[rows])) for rows in (covered & label, covered, label, slice(None))
    )
    return binom.sf(failures - 1, episodes, all_failures / all_episodes) < LUCK


def _likest(ours: Mask, found: list[Mask]) -> Mask:
    """The rows of the rule that covers much the same readings; none if no rule does."""

    def overlap(theirs: Mask) -> float:
        return (ours & theirs).sum() / (ours | theirs).sum()

    alike = [theirs for theirs in found if overlap(theirs) >= SAME_RULE_OVERLAP]
    return max(alike, key=overlap, default=np.zeros_like(ours))


def _counts(rows: Mask, label: Mask) -> tuple[int, int]:
    return int(rows.sum()), int((rows & label).sum())
