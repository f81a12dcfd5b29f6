"""Feature-by-feature transforms. A column of zeros and ones has no shape, and is left alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy from scipy.optimize.elementwise import find_minimum
lazy from scipy.special import boxcox, boxcox1p

from separatrix.data.arrays import Floats, Ints
from separatrix.data.dataset import Dataset
from separatrix.data.reader import Reader, State
from separatrix.data.sample import Sample
from separatrix.errors import SeparatrixError, listed
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, Step, StepSpec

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
            step = replace(
                step, units=units, powers=_best_powers(function, values / units, weights)
            )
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
    if function == "box_cox":
        return boxcox(values, powers)
    return np.sign(values) * boxcox1p(np.abs(values), np.where(values < 0, 2 - powers, powers))


def _mean(values: Floats, weights: Floats) -> Floats:
    known = ~np.isnan(values)
    return weights @ np.where(known, values, 0) / (weights @ known).clip(min=1e-300)


def _best_powers(function: str, values: Floats, weights: Floats) -> Floats:
    """The power in [-5, 5] under which each column is most likely to be normal."""
    logs = np.log(values) if function == "box_cox" else np.sign(values) * np.log1p(np.abs(values))
    slopes = _mean(logs, weights)

    def misfit(powers: Floats, columns: Ints) -> Floats:
        transformed = _transformed(function, values[:, columns], powers)
        variance = _mean((transformed - _mean(transformed, weights)) ** 2, weights)
        return np.log(variance.clip(1e-300, 1e300)) / 2 - (powers - 1) * slopes[columns]

    # Beyond these bounds large values would all be squashed into the same few digits, or overflow.
    logs = np.nan_to_num(logs)
    top, bottom = logs.max(axis=0, initial=1), logs.min(axis=0, initial=-1)
    low = np.maximum(np.maximum(-5, -15 / top), 2 + 200 / bottom if function != "box_cox" else -5)
    high = np.minimum(np.minimum(5, 2 - 15 / bottom), 200 / top)
    every = np.arange(values.shape[1])
    grid = np.linspace(low, high, 7)
    with np.errstate(all="ignore"):
        best = np.nan_to_num([misfit(powers, every) for powers in grid], nan=np.inf).argmin(axis=0)
        bracket = [grid[best.clip(1, 5) + side, every] for side in (-1, 0, 1)]
        found = find_minimum(misfit, bracket, args=(every,), tolerances={"xatol": 1e-7})
    return np.where(found.success, found.x, grid[best, every])
