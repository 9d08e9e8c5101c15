"""Fits an additive model of many alike features: a logistic regression on steps in each.

History features repeat one another, and the days before one failure are one piece of evidence.
Boosting would stake much on whichever feature fits those few failures best. A ridge penalty
spreads the weight over all that agree, and its strength is chosen on held-out devices.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from scoring.ml.core.arrays import Floats, Ints, Mask
from scoring.ml.features.inputs import Inputs
from scoring.ml.features.splits import folds
from scoring.ml.features.training_set import TrainingSet
from scoring.ml.risk.additive import AdditiveModel, Term
from scoring.ml.risk.boosting import MIN_OF_EACH, base_rate

QUANTILES = np.array([0, 0.25, 0.5, 0.75])
PENALTIES = (64, 16, 4, 1, 0.25)  # For each reading of a failure's run-up.
INNER_FOLDS = 3
MAX_CELLS = 1_500_000  # Rows times features; more of either only costs time.
MIN_ROWS = 4_000
ITERATIONS = 30
BOUNDS = {0: (None, None), 1: (0, None), -1: (None, 0)}


class _Design(NamedTuple):
    """`places @ tables @ weights` is each row's log-odds, less the intercept."""

    terms: list[Term]
    places: sparse.csr_array  # Marks where each row falls in each term's table.
    tables: sparse.csr_array  # Turns the weights of the steps into those tables.
    bounds: list[tuple[int | None, int | None]]


def fit_steps(data: TrainingSet, rows: Ints, seed: int) -> AdditiveModel:
    every_label = data.label[rows]
    if min(every_label.sum(), (~every_label).sum()) < MIN_OF_EACH:
        return base_rate(every_label)
    rows = _thinned(data, rows, seed)
    inputs, label = data.inputs[rows], data.label[rows]
    if not (columns := inputs.informative()):
        return base_rate(every_label)
    design = _design(inputs, columns, label)
    run_up = label.sum() / len(np.unique(data.episode[rows][label]))
    penalties = [run_up * penalty for penalty in PENALTIES]
    inner = [rows.searchsorted(rest) for rest, _ in folds(data, rows, seed, INNER_FOLDS)]
    count, slope, shift = _cross_validate(design, label, inner, penalties)

    *_, weights = _path(design, np.arange(len(rows)), label, penalties[:count])
    ends = np.cumsum([len(term.scores) for term in design.terms])
    for term, scores in zip(
        design.terms, np.split(design.tables @ weights[1:], ends), strict=False
    ):
        term.scores = slope * scores
    thinning = logit(every_label.mean()) - logit(label.mean())
    return AdditiveModel(float(slope * weights[0] + shift + thinning), design.terms)


def _thinned(data: TrainingSet, rows: Ints, seed: int) -> Ints:
    random, label = np.random.default_rng(seed), data.label[rows]
    room = max(MIN_ROWS, MAX_CELLS // len(data.inputs.features))
    failing = random.permutation(rows[label])[: room // 2]
    healthy = random.permutation(rows[~label])[: room - len(failing)]
    return np.union1d(failing, healthy)


def _design(inputs: Inputs, columns: list[int], label: Mask) -> _Design:
    terms, places, tables, bounds = [], [], [], []
    size = 0
    for column in columns:
        feature, x = inputs.features[column], inputs.values[:, column]
        cuts = np.arange(len(feature.categories)) + 0.5 if feature.categories else _cuts(x, label)
        term = Term([column], [cuts], np.arange(len(cuts) + 2.0))
        place = term.look_up(inputs.values).astype(np.intp)
        # The first weight is for a missing value. Steps are centred, so that an ordinary one is 0.
        table = np.eye(len(cuts) + 2) if feature.categories else np.tri(len(cuts) + 2)
        table[1:] -= table[place[place > 0]].mean(axis=0)
        table[1:, 0] = 0
        terms.append(term)
        places.append(size + place)
        tables.append(table)
        bounds += [BOUNDS[0], *[BOUNDS[feature.alarming]] * (len(table) - 1)]
        size += len(table)
    marks = np.column_stack(places).ravel()
    starts = np.arange(0, len(marks) + 1, len(columns))
    marked = sparse.csr_array((np.ones(len(marks)), marks, starts), shape=(len(inputs), size))
    return _Design(terms, marked, sparse.csr_array(sparse.block_diag(tables)), bounds)


def _cuts(x: Floats, label: Mask) -> Floats:
    """Quartiles of all readings and of those before a failure, leaving out the commonest value.

    A counter is mostly zero, and would otherwise get no cut at all.
    """
    known = ~np.isnan(x)
    values, counts = np.unique(x[known], return_counts=True)
    commonest = counts.argmax()
    unusual = known & (x != values[commonest])
    chosen = [
        np.quantile(x[rows], QUANTILES, method="nearest")
        for rows in (unusual, unusual & label)
        if rows.any()
    ]
    above = np.unique([commonest, *values.searchsorted(np.concatenate(chosen))])
    above = above[above > 0]
    return (values[above - 1] + values[above]) / 2


def _cross_validate(
    design: _Design, label: Mask, inner: list[Ints], penalties: list[float]
) -> tuple[int, float, float]:
    """How many of the penalties to step through, and the line that then calibrates the log-odds.

    A penalty is judged after that line, since it should steady the model and not just flatten it.
    """
    best, least_loss = (1, 1.0, 0.0), np.inf
    if any(label[rest].all() or not label[rest].any() for rest in inner):
        return best
    paths = zip(*(_path(design, rest, label, penalties) for rest in inner), strict=True)
    for count, fits in enumerate(paths, 1):
        scores = np.zeros(len(label))
        for rest, weights in zip(inner, fits, strict=True):
            held_out = np.setdiff1d(np.arange(len(label)), rest)
            # One intercept for all, or folds' own failure rates would pass for a signal.
            scores[held_out] = (design.places @ (design.tables @ weights[1:]))[held_out]
        intercept = np.mean([weights[0] for weights in fits])
        line = LogisticRegression().fit(scores[:, None], label)
        slope, shift = float(line.coef_[0, 0]), float(line.intercept_[0])
        if slope <= 0:
            slope, shift = 0.0, float(logit(label.mean()))
        loss = _log_loss(slope * scores + shift, label)
        if loss >= least_loss:
            break
        best, least_loss = (count, slope, shift - slope * intercept), loss
    return best


def _path(design: _Design, rows: Ints, label: Mask, penalties: list[float]) -> Iterator[Floats]:
    """The intercept and weights under each penalty. Each fit starts from the one before."""
    places, label = design.places[rows], label[rows]

    def loss(weights: Floats, penalty: float) -> tuple[float, Floats]:
        steps = weights[1:]
        log_odds = weights[0] + places @ (design.tables @ steps)
        errors = expit(log_odds) - label
        gradient = np.append(errors.sum(), errors @ places @ design.tables + penalty * steps)
        return _log_loss(log_odds, label) + penalty * float(steps @ steps) / 2, gradient

    weights = np.append(logit(label.mean()), np.zeros(len(design.bounds)))
    for penalty in penalties:
        weights = optimize.minimize(
            loss,
            weights,
            (penalty,),
            method="L-BFGS-B",
            jac=True,
            bounds=[BOUNDS[0], *design.bounds],
            options={"maxiter": ITERATIONS},
        ).x
        yield weights


def _log_loss(log_odds: Floats, label: Mask) -> float:
    return float(np.logaddexp(0, np.where(label, -log_odds, log_odds)).sum())
