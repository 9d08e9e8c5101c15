"""The heads that learn from recorded failures, and what they say about some readings."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec import Struct

from fleet.definitions import Definition
from scoring.ml.arrays import Floats
from scoring.ml.features import Feature, Inputs, features_of, make_inputs
from scoring.ml.findings import Finding
from scoring.ml.life.head import LifeHead
from scoring.ml.risk.head import RiskHead


class Forecast(NamedTuple):
    """A figure for every row; NaN where a head does not apply."""

    risk: Floats
    life: Floats
    budget: Floats
    findings: list[Finding]

    @classmethod
    def blank(cls, rows: int) -> "Forecast":
        return cls(np.full(rows, np.nan), np.full(rows, np.nan), np.full(rows, np.nan), [])


class Forecaster(Struct):
    risk: RiskHead
    life: LifeHead | None

    def features(self, trained_on: Definition) -> list[Feature]:
        """What each column of `inputs` is."""
        return features_of(trained_on)

    def inputs(self, trained_on: Definition, readings: pd.DataFrame) -> Inputs:
        return make_inputs(trained_on, readings)

    def judge(self, trained_on: Definition, readings: pd.DataFrame, cap: float | None) -> Forecast:
        inputs = self.inputs(trained_on, readings)
        risk, findings = self.risk.judge(inputs)
        if self.life is None:
            return Forecast.blank(len(inputs))._replace(risk=risk, findings=findings)
        life, budget, more = self.life.judge(trained_on, inputs, cap)
        return Forecast(risk, life, budget, findings + more)
