"""Risks beside their outcomes, on readings that a model was not fitted to."""

import numpy as np
from msgspec import Struct

from scoring.ml.core.arrays import Floats, Ints, Mask


class Sample(Struct):
    """Kept with the model, so that other costs can be tried without training again."""

    risk: Floats  # Of every reading.
    failure_peaks: Floats  # The highest risk in the run-up to each failure.
    healthy_peaks: Floats  # The same for each healthy episode, which one alert would cover.

    @classmethod
    def of(cls, risk: Floats, label: Mask, episode: Ints) -> "Sample":
        def peaks(rows: Mask) -> Floats:
            episodes, place = np.unique(episode[rows], return_inverse=True)
            highest = np.zeros(len(episodes))
            np.maximum.at(highest, place, risk[rows])
            return np.sort(highest)

        return cls(np.sort(risk), peaks(label), peaks(~label))


def count_from(sorted_risks: Floats, cut: float) -> int:
    return len(sorted_risks) - int(sorted_risks.searchsorted(cut))
