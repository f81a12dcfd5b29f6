"""Feature-by-feature transforms. A column of zeros and ones has no shape to mend, and is spared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.data.dataset import Dataset
from separatrix.errors import SeparatrixError, listed
from separatrix.steps.base import Step

POWER_ROWS = 10_000
"""Powers are estimated from at most this many evenly spaced rows."""


@dataclass(frozen=True, eq=False)
class Transform(Step):
    """(bend(x / units, powers) - centre) / scale, where only `columns` are bent."""

    kind: str
    columns: Ints
    units: Floats
    powers: Floats
    centre: Floats
    scale: Floats

    @classmethod
    def learn(cls, data: Dataset, kind: str) -> Self:
        x, width = np.asarray(data.x, dtype=np.float64), len(data.features)
        columns = np.flatnonzero(~((x == 0) | (x == 1) | np.isnan(x)).all(axis=0))
        ones = np.ones(len(columns))
        step = cls(kind, columns, ones, ones, np.zeros(width), np.ones(width))
        step.check(x, data.features, data.numbers)
        if kind in ("log", "sqrt"):
            return step
        if kind != "standardize":
            some = slice(None, None, 1 + (len(x) - 1) // POWER_ROWS)
            values, weights = x[some][:, columns], data.frequencies[some]
            # Dividing by the geometric mean changes no power, and keeps extreme ones accurate.
            units = np.exp(_mean(np.log(values), weights)) if kind == "box_cox" else ones
            step = replace(step, units=units, powers=_best_powers(kind, values / units, weights))
        bent = step.apply(x)
        centre = _mean(bent, data.frequencies)
        scale = np.sqrt(_mean((bent - centre) ** 2, data.frequencies))
        varies = scale > 1e-14 * np.abs(centre)
        return replace(step, centre=centre, scale=np.where(varies, scale, 1))

    def apply(self, x: Floats) -> Floats:
        if self.kind != "standardize":
            x = x.copy()
            x[:, self.columns] = _bend(self.kind, x[:, self.columns] / self.units, self.powers)
        return (x - self.centre) / self.scale

    def check(self, x: Floats, features: Sequence[str], row_numbers: Ints) -> None:
        if self.kind in ("standardize", "yeo_johnson"):
            return
        values = x[:, self.columns]
        rows, columns = np.nonzero(values < 0 if self.kind == "sqrt" else values <= 0)
        if len(rows):
            column = listed([features[self.columns[columns[0]]]])
            raise SeparatrixError(
                "outside_transform",
                f"Row {row_numbers[rows[0]]}, column {column} "
                f"holds {values[rows[0], columns[0]]:g}, which transform={self.kind} cannot take. "
                "Correct it, or train with transform=yeo_johnson, which takes any number.",
            )


def _bend(kind: str, values: Floats, powers: Floats) -> Floats:
    if kind in ("log", "sqrt"):
        return np.log(values) if kind == "log" else np.sqrt(values)
    from scipy.special import boxcox, boxcox1p

    if kind == "box_cox":
        return boxcox(values, powers)
    return np.sign(values) * boxcox1p(np.abs(values), np.where(values < 0, 2 - powers, powers))


def _mean(values: Floats, weights: Floats) -> Floats:
    known = ~np.isnan(values)
    return weights @ np.where(known, values, 0) / (weights @ known).clip(min=1e-300)


def _best_powers(kind: str, values: Floats, weights: Floats) -> Floats:
    """The power in [-5, 5] under which each column is most likely to be normal."""
    from scipy.optimize.elementwise import find_minimum

    logs = np.log(values) if kind == "box_cox" else np.sign(values) * np.log1p(np.abs(values))
    slopes = _mean(logs, weights)

    def misfit(powers: Floats, columns: Ints) -> Floats:
        bent = _bend(kind, values[:, columns], powers)
        variance = _mean((bent - _mean(bent, weights)) ** 2, weights)
        return np.log(variance.clip(1e-300, 1e300)) / 2 - (powers - 1) * slopes[columns]

    # Beyond these bounds large values would all be squashed into the same few digits, or overflow.
    logs = np.nan_to_num(logs)
    top, bottom = logs.max(axis=0, initial=1), logs.min(axis=0, initial=-1)
    low = np.maximum(np.maximum(-5, -15 / top), 2 + 200 / bottom if kind != "box_cox" else -5)
    high = np.minimum(np.minimum(5, 2 - 15 / bottom), 200 / top)
    every = np.arange(values.shape[1])
    grid = np.linspace(low, high, 7)
    with np.errstate(all="ignore"):
        best = np.nan_to_num([misfit(powers, every) for powers in grid], nan=np.inf).argmin(axis=0)
        bracket = [grid[best.clip(1, 5) + side, every] for side in (-1, 0, 1)]
        found = find_minimum(misfit, bracket, args=(every,), tolerances={"xatol": 1e-7})
    return np.where(found.success, found.x, grid[best, every])
