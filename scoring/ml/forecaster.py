"""The heads that learn from recorded failures, and what they say about some readings."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec import Struct

from fleet.definitions import Definition
from scoring.ml.arrays import Floats, Mask
from scoring.ml.features import Feature, Inputs, features_of, make_inputs, wanted_rows
from scoring.ml.findings import Finding
from scoring.ml.life.head import LifeHead
from scoring.ml.risk.head import RiskHead
from scoring.ml.trends.life import TrendLifeHead
from scoring.ml.trends.tracking import Trends


class Forecast(NamedTuple):
    """A figure for every row; NaN where a head does not apply."""

    risk: Floats
    life: Floats
    budget: Floats
    findings: list[Finding]

    @classmethod
    def blank(cls, rows: int) -> "Forecast":
        return cls(np.full(rows, np.nan), np.full(rows, np.nan), np.full(rows, np.nan), [])

    def spread_over(self, rows: Mask) -> "Forecast":
        """The forecast for `rows` alone, as one for all the rows."""
        if rows.all():
            return self
        place = np.cumsum(rows) - 1
        whole = Forecast.blank(len(rows))
        whole.risk[rows], whole.life[rows], whole.budget[rows] = self.risk, self.life, self.budget

        def spread(finding: Finding) -> Finding:
            holds = np.zeros_like(rows)
            holds[rows] = finding.rows
            return Finding(finding.band, holds, lambda row: finding.cause(int(place[row])))

        return whole._replace(findings=list(map(spread, self.findings)))


class Forecaster(Struct):
    risk: RiskHead
    life: LifeHead | TrendLifeHead | None
    trends: Trends | None = None

    def features(self, trained_on: Definition) -> list[Feature]:
        """What each column of `inputs` is."""
        return self.trends.features(trained_on) if self.trends else features_of(trained_on)

    def inputs(self, trained_on: Definition, readings: pd.DataFrame) -> Inputs:
        """A row for each reading that is not just context."""
        if self.trends:
            return self.trends.inputs(trained_on, readings)
        inputs, wanted = make_inputs(trained_on, readings), wanted_rows(readings)
        return inputs if wanted.all() else inputs[wanted]

    def judge(self, trained_on: Definition, readings: pd.DataFrame, cap: float | None) -> Forecast:
        inputs = self.inputs(trained_on, readings)
        risk, findings = self.risk.judge(inputs)
        forecast = Forecast.blank(len(inputs))._replace(risk=risk, findings=findings)
        if self.life:
            seen = inputs.present if isinstance(self.life, LifeHead) else inputs
            life, budget, more = self.life.judge(trained_on, seen, cap)
            forecast = Forecast(risk, life, budget, findings + more)
        return forecast.spread_over(wanted_rows(readings))
