"""Turns readings into a model's inputs, by the same code for training and for scoring."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fleet.definitions import Definition, formulas
from fleet.definitions.wording import amount
from scoring.ml.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Feature:
    name: str
    label: str
    unit: str
    channels: tuple[str, ...]  # Those that it is made from.
    categories: tuple[str, ...] = ()

    def show(self, value: float) -> str:
        if np.isnan(value):
            return "missing"
        if self.categories:
            return (*self.categories, "of another kind")[int(value)]
        return amount(value, self.unit)


@dataclass(frozen=True)
class Inputs:
    """A row per reading and a column per feature. Missing is NaN; a category is its position."""

    features: list[Feature]
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Ints | Mask) -> "Inputs":
        return Inputs(self.features, self.values[rows])

    @cached_property
    def position(self) -> dict[str, int]:
        return {feature.name: column for column, feature in enumerate(self.features)}

    def describe(self, row: int, column: int) -> str:
        """Such as "torque 62 Nm"."""
        feature = self.features[column]
        return f"{feature.label} {feature.show(self.values[row, column])}"

    def describe_with_sources(self, row: int, column: int) -> str:
        """As `describe`, and for a derived quantity also the channels behind it."""
        sources = [self.position[name] for name in self.features[column].channels]
        if sources == [column]:
            return self.describe(row, column)
        behind = ", ".join(self.describe(row, source) for source in sources)
        return f"{self.describe(row, column)} ({behind})"


def features_of(definition: Definition) -> list[Feature]:
    features = {
        name: Feature(name, channel.label, channel.unit, (name,), channel.values)
        for name, channel in definition.channels.items()
        if channel.kind != "waveform"
    }
    for name, derived in definition.derived.items():
        used = (c for source in formulas.inputs(derived.formula) for c in features[source].channels)
        features[name] = Feature(name, derived.label, derived.unit, tuple(dict.fromkeys(used)))
    return list(features.values())


def make_inputs(definition: Definition, readings: pd.DataFrame) -> Inputs:
    features = features_of(definition)
    values = np.full((len(readings), len(features)), np.nan, order="F")
    for column, feature in enumerate(features):
        if feature.name in definition.channels and feature.name in readings:
            values[:, column] = _encode(readings[feature.name], feature.categories)
    inputs = Inputs(features, values)
    derive(definition, inputs)
    return inputs


def derive(definition: Definition, inputs: Inputs) -> None:
    """Compute the derived columns, in place, from the channels."""
    columns = {name: inputs.values[:, column] for name, column in inputs.position.items()}
    for name, derived in definition.derived.items():
        columns[name][:] = formulas.evaluate(derived.formula, columns)


def _encode(column: "pd.Series[float]", categories: tuple[str, ...]) -> Floats:
    if not categories:
        return column.to_numpy(np.float64, na_value=np.nan)
    codes = pd.Index(categories).get_indexer(pd.Index(column))
    return np.where(column.isna(), np.nan, np.where(codes < 0, len(categories), codes))
