"""The one way from readings to assessments. The worker, REST and commands all come through here."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct
from numpy.typing import NDArray

from fleet.definitions import Definition
from scoring.ml.arrays import Ints, Mask
from scoring.ml.features import wanted_rows
from scoring.ml.findings import Band, Finding
from scoring.ml.fixed_limits import check_fixed_limits
from scoring.ml.forecaster import Forecast
from scoring.ml.model import Model

NO_SOURCE = "No model has been trained for this machine type yet."
_BANDS = np.array(list(Band), dtype=object)  # By severity.


class Verdict(Struct, frozen=True, gc=False):
    band: Band
    risk: float | None = None
    life: float | None = None
    life_budget: float | None = None
    anomaly_score: float | None = None
    anomalous: int | None = None
    reason: str = ""


def assess(definition: Definition, model: Model | None, readings: pd.DataFrame) -> list[Verdict]:
    """A verdict for each reading, in order. Its band is the worst that any source gives.

    A model that looks back takes a row's history from the earlier rows of its device. Rows that
    are there only for that have a true `is_context`, and get no verdict.
    """
    wanted = wanted_rows(readings)
    forecast = Forecast.blank(len(readings))
    if model and model.forecaster:
        forecast = model.forecaster.judge(model.definition, readings, definition.life_cap)
    risk, life, budget, findings = forecast
    score = np.full(len(readings), np.nan)
    if model and model.anomaly and len(readings):
        score, found = model.anomaly.judge(model.definition, readings)
        findings += found
    findings += check_fixed_limits(definition, readings)
    bands, reasons = _conclude(findings, wanted)
    risk, life, budget, score = risk[wanted], life[wanted], budget[wanted], score[wanted].round(4)
    figures = risk.round(6), life.round(2), budget.round(2), score
    anomalous = _plain((score > 1).astype(int), np.isnan(score))
    return list(map(Verdict, bands, *(_plain(f, np.isnan(f)) for f in figures), anomalous, reasons))


def _conclude(findings: list[Finding], wanted: Mask) -> tuple[list[Band], list[str]]:
    """Each wanted row's band and reason. The reason lists every concern, worst first."""
    severity = np.full(len(wanted), Band.UNKNOWN.severity)
    reasons = np.full(len(wanted), NO_SOURCE, dtype=object)
    causes: dict[int, list[str]] = defaultdict(list)
    unjudged = wanted.copy()
    for finding in sorted(findings, key=lambda finding: -finding.band.severity):
        first_told = finding.rows & unjudged
        severity[first_told] = finding.band.severity
        unjudged &= ~finding.rows
        if finding.band is not Band.CLEAR:
            for row in np.flatnonzero(finding.rows & wanted).tolist():
                causes[row].append(finding.cause(row))
        elif first_told.any():
            reasons[first_told] = _sole_reasons(finding, np.flatnonzero(first_told))
    reasons[list(causes)] = [_sentence(clauses) for clauses in causes.values()]
    return _BANDS[severity[wanted]].tolist(), reasons[wanted].tolist()


def _sole_reasons(finding: Finding, rows: Ints) -> NDArray[np.object_]:
    """Most rows are clear, and say the same as many others. Each sentence is made only once."""
    kinds, distinct = pd.factorize(rows if finding.alike is None else finding.alike[rows])
    examples = np.empty(len(distinct), dtype=int)
    examples[kinds] = rows
    return np.array([_sentence([finding.cause(row)]) for row in examples.tolist()], object)[kinds]


def _sentence(clauses: list[str]) -> str:
    text = "; ".join(dict.fromkeys(clauses))
    return f"{text[0].upper()}{text[1:]}."


def _plain(values: NDArray[Any], is_missing: Mask) -> list[Any]:
    """As Python's own numbers, with None for the missing."""
    plain = np.full(len(values), None)
    plain[~is_missing] = values[~is_missing]
    return plain.tolist()
