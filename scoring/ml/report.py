"""What training measured, as it is kept beside a model."""

from msgspec import Struct

from scoring.ml.anomaly.report import AnomalyReport
from scoring.ml.life.report import LifeReport
from scoring.ml.risk.report import RiskReport


class Report(Struct, kw_only=True):
    readings: int
    devices: int
    risk: RiskReport | None = None
    life: LifeReport | None = None
    anomaly: AnomalyReport | None = None
    notes: list[str] = []  # What the heads that are absent lacked, and the like.
