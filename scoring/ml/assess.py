"""The one way from readings to assessments. The worker, REST and commands all come through here."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from fleet.definitions import Definition
from scoring.ml.arrays import Floats
from scoring.ml.features import make_inputs
from scoring.ml.findings import Band, Finding
from scoring.ml.fixed_limits import check_fixed_limits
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
    """A verdict for each reading, in order. Its band is the worst that any source gives."""
    risk = life = budget = np.full(len(readings), np.nan)
    findings = []
    if model:
        inputs = make_inputs(model.definition, readings)
        if model.risk:
            risk, found = model.risk.judge(inputs)
            findings += found
        if model.life:
            life, budget, found = model.life.judge(inputs, definition.life_cap)
            findings += found
    findings += check_fixed_limits(definition, readings)
    bands, reasons = _conclude(findings, len(readings))
    return [
        Verdict(band, risk, life, budget, None, None, reason)
        for band, risk, life, budget, reason in zip(
            bands, _plain(risk, 6), _plain(life, 2), _plain(budget, 2), reasons, strict=True
        )
    ]


def _conclude(findings: list[Finding], rows: int) -> tuple[list[Band], list[str]]:
    """Each row's band and reason. The reason lists every concern, worst first."""
    bands = [Band.UNKNOWN] * rows
    causes: list[list[str]] = [[] for _ in range(rows)]
    judged = np.zeros(rows, dtype=bool)
    for band, holds, cause in sorted(findings, key=lambda finding: -finding.band.severity):
        for row in np.flatnonzero(holds & ~judged).tolist():
            bands[row] = band
        for row in np.flatnonzero(holds & ~judged if band is Band.CLEAR else holds).tolist():
            causes[row].append(cause(row))
        judged |= holds
    return bands, [_sentence(clauses) if clauses else NO_SOURCE for clauses in causes]


def _sentence(clauses: list[str]) -> str:
    text = "; ".join(dict.fromkeys(clauses))
    return f"{text[0].upper()}{text[1:]}."


def _plain(values: Floats, decimals: int) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.round(decimals).tolist()]
