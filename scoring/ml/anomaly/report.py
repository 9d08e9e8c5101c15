"""What training measured of an anomaly head."""

from msgspec import Struct

from scoring.ml.anomaly.detectors import Kind


class AnomalyReport(Struct):
    detector: Kind
    readings: int
    own_baselines: int
    features: int
    median_score: float  # Of healthy readings, on the detector's own scale.
    not_judged: list[str]  # Constant or empty.
    drifting: list[str]
