"""The one way from readings to assessments. The worker, REST and commands all come through here."""

import math
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from fleet.definitions import Definition
from scoring.ml.arrays import Floats, Mask
from scoring.ml.findings import Band, Finding
from scoring.ml.fixed_limits import check_fixed_limits
from scoring.ml.forecaster import Forecast
from scoring.ml.model import Model

NO_SOURCE = "No model has been trained for this machine type yet."


class Verdict(NamedTuple):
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
    wanted = ~np.asarray(readings.get("is_context", np.zeros(len(readings))), dtype=bool)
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
    return [
        Verdict(band, risk, life, budget, score, None if score is None else int(score > 1), reason)
        for band, risk, life, budget, score, reason in zip(
            bands,
            _plain(risk[wanted], 6),
            _plain(life[wanted], 2),
            _plain(budget[wanted], 2),
            _plain(score[wanted], 4),
            reasons,
            strict=True,
        )
    ]


def _conclude(findings: list[Finding], wanted: Mask) -> tuple[list[Band], list[str]]:
    """Each wanted row's band and reason. The reason lists every concern, worst first."""
    severity = np.full(len(wanted), Band.UNKNOWN.severity)
    causes: list[list[str]] = [[] for _ in range(len(wanted))]
    unjudged = wanted.copy()
    for band, holds, cause in sorted(findings, key=lambda finding: -finding.band.severity):
        severity[holds & unjudged] = band.severity
        for row in np.flatnonzero(holds & (unjudged if band is Band.CLEAR else wanted)).tolist():
            causes[row].append(cause(row))
        unjudged &= ~holds
    bands = list(Band)
    reasons = [_sentence(clauses) if clauses else NO_SOURCE for clauses in compress(causes, wanted)]
    return [bands[level] for level in severity[wanted].tolist()], reasons


def _sentence(clauses: list[str]) -> str:
    text = "; ".join(dict.fromkeys(clauses))
    return f"{text[0].upper()}{text[1:]}."


def _plain(values: Floats, decimals: int) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.round(decimals).tolist()]
