"""The risk head: how likely a failure is, and why."""

from typing import Literal

import numpy as np
from msgspec import Struct

from fleet.definitions.wording import listed, percent
from scoring.ml.arrays import Floats
from scoring.ml.features import Inputs
from scoring.ml.findings import Band, Finding
from scoring.ml.risk.additive import AdditiveModel
from scoring.ml.risk.envelope import Envelope

MAX_DRIVERS = 3
DRIVER_SHARE = 0.4  # Of the strongest driver's weight; weaker ones would only pad the sentence.


class Bands(Struct):
    stop_at: float
    clear_below: float
    calibration_failures: int
    promised_miss_rate: float | None
    basis: Literal["promise", "review budget", "few failures"]


class RiskHead(Struct):
    additive: AdditiveModel
    envelope: Envelope
    bands: Bands

    def judge(self, inputs: Inputs) -> tuple[Floats, list[Finding]]:
        contributions = self.additive.contributions(inputs.values)
        risk = self.additive.risk(contributions)
        stop = risk >= self.bands.stop_at
        # What is present can be enough to stop a machine, but not to clear it.
        risk[self.envelope.lacks_inputs(inputs) & ~stop] = np.nan

        def low(row: int) -> str:
            return f"the risk of failure is {percent(risk[row])}"

        def raised(row: int) -> str:
            drivers = _drivers(inputs, row, contributions[row])
            return f"{low(row)}, driven by {listed(drivers)}" if drivers else low(row)

        return risk, [
            Finding(Band.STOP, stop, raised),
            Finding(Band.REVIEW, ~stop & (risk >= self.bands.clear_below), raised),
            Finding(Band.CLEAR, risk < self.bands.clear_below, low),
            *self.envelope.check(inputs),
        ]


def _drivers(inputs: Inputs, row: int, weights: Floats) -> list[str]:
    drivers = []
    named: set[str] = set()
    for column in np.argsort(-weights)[:MAX_DRIVERS].tolist():
        channels = set(inputs.features[column].channels)
        if weights[column] > max(0, DRIVER_SHARE * weights.max()) and not channels <= named:
            drivers.append(inputs.describe_with_sources(row, column))
            named |= channels
    return drivers
