"""Feature-by-feature transforms. A column of zeros and ones has no shape, and is left alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.data.dataset import Dataset
from separatrix.data.reader import Reader, State
from separatrix.data.sample import Sample
from separatrix.errors import SeparatrixError, listed
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, Step, StepSpec
from separatrix.steps.powers import best_powers, power_transform

POWER_ROWS = 10_000
"""Powers are estimated from at most this many evenly spaced rows."""


@dataclass(frozen=True)
class Transformation(StepSpec):
    function: str
    option = "transform"

    @classmethod
    def grid(cls, options: TrainingOptions) -> list[Self]:
        return [] if options.transform in (None, "none") else [cls(str(options.transform))]

    def fit(self, sample: Sample) -> Prepared:
        return Prepared.by(Transform.learn(sample.rows, self.function), sample)

    @classmethod
    def restore(cls, state: Reader, width: int) -> Step:
        return Transform(
            state.text("function", "standardize", "log", "sqrt", "box_cox", "yeo_johnson"),
            columns := state.positions("columns", width),
            state.array("units", len(columns), positive=True),
            state.array("powers", len(columns)),
            state.array("centre", width),
            state.array("scale", width, positive=True),
        )


@dataclass(frozen=True, eq=False)
class Transform(Step):
    """(function(x / units, powers) - centre) / scale, where the function acts only on `columns`."""

    function: str
    columns: Ints
    units: Floats
    powers: Floats
    centre: Floats
    scale: Floats

    @classmethod
    def learn(cls, data: Dataset, function: str) -> Self:
        x, width = np.asarray(data.x, dtype=np.float64), len(data.features)
        columns = np.flatnonzero(~((x == 0) | (x == 1) | np.isnan(x)).all(axis=0))
        ones = np.ones(len(columns))
        step = cls(function, columns, ones, ones, np.zeros(width), np.ones(width))
        step.check(x, data.features, data.numbers)
        if function in ("log", "sqrt"):
            return step
        if function != "standardize":
            some = slice(None, None, 1 + (len(x) - 1) // POWER_ROWS)
            values, weights = x[some][:, columns], data.frequencies[some]
            # Dividing by the geometric mean changes no power, and keeps extreme ones accurate.
            units = np.exp(_mean(np.log(values), weights)) if function == "box_cox" else ones
            step = replace(step, units=units, powers=best_powers(values / units, weights, function))
        transformed = step.apply(x)
        centre = _mean(transformed, data.frequencies)
        scale = np.sqrt(_mean((transformed - centre) ** 2, data.frequencies))
        varies = scale > 1e-14 * np.abs(centre)
        return replace(step, centre=centre, scale=np.where(varies, scale, 1))

    def state(self) -> State:
        return {"kind": "transform"} | vars(self)

    def apply(self, x: Floats) -> Floats:
        if self.function != "standardize":
            x = x.copy()
            x[:, self.columns] = _transformed(
                self.function, x[:, self.columns] / self.units, self.powers
            )
        return (x - self.centre) / self.scale

    def check(self, x: Floats, features: Sequence[str], row_numbers: Ints) -> None:
        if self.function in ("standardize", "yeo_johnson"):
            return
        values = x[:, self.columns]
        rows, columns = np.nonzero(values < 0 if self.function == "sqrt" else values <= 0)
        if len(rows):
            column = listed([features[self.columns[columns[0]]]])
            raise SeparatrixError(
                "outside_transform",
                f"Row {row_numbers[rows[0]]}, column {column} "
                f"holds {values[rows[0], columns[0]]:g}, which transform={self.function} cannot "
                "take. Correct it, or train with transform=yeo_johnson, which takes any number.",
            )


def _transformed(function: str, values: Floats, powers: Floats) -> Floats:
    if function in ("log", "sqrt"):
        return np.log(values) if function == "log" else np.sqrt(values)
    return power_transform(values, powers, function)


def _mean(values: Floats, weights: Floats) -> Floats:
    known = ~np.isnan(values)
    return weights @ np.where(known, values, 0) / (weights @ known).clip(min=1e-300)
