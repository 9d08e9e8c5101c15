"""A simulated shaft with four vibration sensors, and the four classic faults."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd

from scoring.ml.anomaly.waveforms import STATISTICS, statistics
from scoring.ml.core.arrays import Floats

SENSORS = ("lower", "upper", "vertical", "horizontal")
SAMPLE_RATE_HZ = 2_048
CADENCE = timedelta(seconds=1)
RATED_RPM = 120
DEFECT_ORDER = 4.7
RING_HZ = 610
# How strongly each sensor feels each fault.
FAULTS = {
    "unbalance": (0.6, 0.5, 1.0, 0.9),
    "misalignment": (1.0, 0.9, 0.5, 0.7),
    "bearing": (1.0, 0.35, 0.5, 0.4),
    "looseness": (0.7, 0.6, 1.0, 0.5),
}


class Condition(NamedTuple):
    fault: str | None = None
    severity: float = 0  # From 0 to 1.


HEALTHY = Condition()


def ramp(fault: str, windows: int, up_to: float = 1) -> list[Condition]:
    return [Condition(fault, severity) for severity in np.linspace(0.15, up_to, windows)]


def campaign(healthy: int, faulty: int) -> list[Condition]:
    """Every fault in turn, with healthy running before, between and after."""
    rest = [HEALTHY] * healthy
    return [step for fault in FAULTS for step in (*rest, *ramp(fault, faulty))] + rest


@dataclass
class Shaft:
    name: str
    random: np.random.Generator
    rpm: float = RATED_RPM
    speeds: tuple[float, float] = (95, 145)
    gain: float = 1
    mounting: str = ""  # Seeds how the sensors sit on the machine. By default, the name does.

    def run(self, conditions: Iterable[Condition]) -> Iterator[tuple[float, Floats]]:
        """For each condition, the speed and a second of every sensor's samples."""
        mounting = np.random.default_rng(crc32((self.mounting or self.name).encode()))
        gains = self.gain * mounting.uniform(0.9, 1.1, (len(SENSORS), 1))
        for condition in conditions:
            self.rpm = round(float(np.clip(self.rpm + self.random.normal(0, 1.2), *self.speeds)), 2)
            yield self.rpm, (gains * self._window(condition)).astype(np.float32)

    def readings(
        self,
        conditions: list[Condition],
        start: datetime,
        *,
        summarise: bool = False,
        step: timedelta = CADENCE,
    ) -> pd.DataFrame:
        """Readings of the type `shaft`, or else of `shaft-summary`."""
        rows = []
        for number, (rpm, window) in enumerate(self.run(conditions)):
            row = {"device": self.name, "time": start + number * step, "rpm": rpm}
            if summarise:
                names = (f"{sensor}_{name}" for sensor in SENSORS for name in STATISTICS)
                row.update(zip(names, statistics(window).ravel().tolist(), strict=True))
            else:
                row.update(zip(SENSORS, window, strict=True))
            rows.append(row)
        return pd.DataFrame(rows)

    def _window(self, condition: Condition) -> Floats:
        seconds = np.arange(SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ
        turns = self.random.uniform(0, 2) + seconds * self.rpm / 60
        angle = 2 * np.pi * (turns + np.array([[0], [0.03], [0.1], [0.35]]))
        force = 0.25 + 0.75 * (self.rpm / RATED_RPM) ** 2
        tones = np.sin(angle) + 0.3 * np.sin(2 * angle + 1) + 0.12 * np.sin(3 * angle + 2)
        swell = 1 + self.random.normal(0, 0.01, (len(SENSORS), 1))
        window = force * swell * tones + force**0.5 * self.random.normal(0, 0.25, angle.shape)
        if condition.fault:
            felt = condition.severity * force * np.array(FAULTS[condition.fault])[:, None]
            window += felt * self._symptom(condition.fault, angle, turns)
        return window

    def _symptom(self, fault: str, angle: Floats, turns: Floats) -> Floats:
        if fault == "unbalance":
            return 0.9 * np.sin(angle + 0.3)
        if fault == "misalignment":
            return 0.7 * np.sin(2 * angle + 1.2) + 0.35 * np.sin(3 * angle + 2.3)
        if fault == "bearing":
            since_impact = (turns * DEFECT_ORDER % 1) * 60 / (self.rpm * DEFECT_ORDER)
            return 2.5 * np.exp(-since_impact / 0.005) * np.sin(2 * np.pi * RING_HZ * since_impact)
        rattle = (turns % 2 < 0.08) * self.random.normal(0, 0.9, len(turns))
        return 0.6 * np.sin(angle / 2) + rattle
