import numpy as np
from msgspec import Struct

from scoring.ml.core.arrays import Floats

CURVE_POINTS = 200


class Curve(Struct):
    x: list[float]
    y: list[float]

    @classmethod
    def thinned(cls, x: Floats, y: Floats) -> "Curve":
        """Points evenly spread along the line, so that its bends survive."""
        along = np.cumsum(np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])))
        kept = np.unique(along.searchsorted(np.linspace(0, along[-1], CURVE_POINTS)))
        return cls(x[kept].round(5).tolist(), y[kept].round(5).tolist())
