"""A trained model, stored as JSON: numbers and text only, and no library's objects."""

from datetime import timedelta
from typing import Any, TypeVar

import msgspec
import numpy as np

from fleet.definitions import Definition, parse_definition
from scoring.ml.anomaly.head import AnomalyHead
from scoring.ml.forecaster import Forecaster
from scoring.ml.risk.head import RiskHead

Part = TypeVar("Part", bound=msgspec.Struct)


class Model(msgspec.Struct, kw_only=True):
    format: int = 1
    type_source: str  # The type as it was at training: its features, in their order.
    forecaster: Forecaster | None = None
    anomaly: AnomalyHead | None = None

    @property
    def risk(self) -> RiskHead | None:
        return self.forecaster.risk if self.forecaster else None

    @property
    def look_back(self) -> timedelta | None:
        """How much of a device's past a verdict depends on."""
        return self.definition.history if self.forecaster else None

    @property
    def definition(self) -> Definition:
        return parse_definition(self.type_source)

    def to_json(self) -> bytes:
        return encode(self)

    @classmethod
    def from_json(cls, content: bytes) -> "Model":
        return decode(content, cls)


def encode(part: msgspec.Struct) -> bytes:
    return msgspec.json.encode(part, enc_hook=np.ndarray.tolist)


def decode(content: bytes, kind: type[Part]) -> Part:
    return msgspec.json.decode(content, type=kind, dec_hook=_to_array)


def _to_array(_kind: type, nested_lists: Any) -> Any:
    return np.array(nested_lists, dtype=np.float64)
