"""Where a kernel measures distance: features rescaled one by one, and landmark rows among them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
lazy from scipy.spatial.distance import cdist

from separatrix.data.arrays import Floats, Ints, squared_norms
from separatrix.data.reader import Reader, State

QUANTILES = 16


@dataclass(frozen=True, eq=False)
class Scaling:
    """A rising, piecewise linear function of each of q features, flat past its last knots."""

    columns: Ints
    knots: Floats
    """(knots, q)"""
    values: Floats
    """(knots, q)"""

    @classmethod
    def standard(cls, x: Floats) -> Self:
        """Z-scores, as far out as any kernel can reach."""
        low, high = x.min(axis=0), x.max(axis=0)
        knots = np.array([low - 3 * (high - low), high + 3 * (high - low)])
        return cls._standardised(x, knots, knots)

    @classmethod
    def ranks(cls, x: Floats) -> Self:
        """Mid-ranks, interpolated between quantiles, so that skew and outliers lose their hold."""
        knots = np.sort(x, axis=0)[np.linspace(0, len(x) - 1, QUANTILES + 1).round().astype(int)]
        ranks = np.array([(x < knot).sum(axis=0) + (x <= knot).sum(axis=0) for knot in knots])
        return cls._standardised(x, knots, ranks.astype(np.float64))

    @classmethod
    def _standardised(cls, x: Floats, knots: Floats, values: Floats) -> Self:
        varying = np.flatnonzero(knots[-1] > knots[0])
        raw = cls(varying, knots[:, varying], values[:, varying] - values[0, varying])
        mapped = raw(x)
        return replace(raw, values=(raw.values - mapped.mean(axis=0)) / mapped.std(axis=0))

    def weighted(self, weights: Floats) -> Self:
        kept = np.flatnonzero(weights)
        return type(self)(self.columns[kept], self.knots[:, kept], (self.values * weights)[:, kept])

    @cached_property
    def ramps(self) -> tuple[Floats, Floats, Floats]:
        """Where each piece starts, how long it is, and its slope."""
        runs = np.diff(self.knots, axis=0)
        return self.knots[:-1], runs, np.diff(self.values, axis=0) / np.where(runs > 0, runs, 1)

    def __call__(self, x: Floats) -> Floats:
        starts, runs, slopes = self.ramps
        covered = x.take(self.columns, axis=1)[:, None] - starts
        np.minimum(np.maximum(covered, 0, out=covered), runs, out=covered)
        covered *= slopes
        return (covered[:, 0] if len(runs) == 1 else np.add.reduce(covered, 1)) + self.values[0]


@dataclass(frozen=True, eq=False)
class Space:
    scaling: Scaling
    landmarks: Floats
    """(m, q), scaled."""
    power: int
    """Distance is the sum over features of |difference| to this power: 1 or 2."""

    @cached_property
    def _lifted(self) -> Floats:
        marks = self.landmarks
        return np.vstack([-2 * marks.T, squared_norms(marks), np.ones(len(marks))])

    def known_share(self, x: Floats) -> Floats:
        """(n,): how much of the landmarks' variance lies in the features that each row has."""
        variances = self.landmarks.var(axis=0)
        return 1 - np.isnan(x[:, self.scaling.columns]) @ variances / (variances.sum() or 1)

    def distances(self, scaled: Floats) -> Floats:
        """(n, m)"""
        if self.power == 1:
            return np.asarray(cdist(scaled, self.landmarks, "cityblock"))
        lifted = np.empty((len(scaled), len(self._lifted)))
        lifted[:, :-2], lifted[:, -2], lifted[:, -1] = scaled, 1, np.vecdot(scaled, scaled)
        return lifted.dot(self._lifted)

    def differences(self, scaled: Floats) -> Floats:
        """(m, q): each feature's part of one row's distances."""
        return np.abs(scaled - self.landmarks) ** self.power

    def state(self) -> State:
        scaling = {name: getattr(self.scaling, name) for name in ("columns", "knots", "values")}
        return scaling | {"landmarks": self.landmarks, "power": self.power}

    @classmethod
    def restore(cls, state: Reader, width: int) -> Self:
        columns = state.positions("columns", width)
        knots = state.array("knots", None, len(columns))
        if not 2 <= len(knots) <= QUANTILES + 1:
            raise state.fault("knots", f"2 to {QUANTILES + 1} rows")
        scaling = Scaling(columns, knots, state.array("values", *knots.shape))
        landmarks = state.array("landmarks", None, len(columns))
        return cls(scaling, landmarks, int(state.number("power", 1, 2)))


def squared_distances(scaled: Floats) -> Floats:
    """(n, n), between rows that are about centred."""
    norms = squared_norms(scaled)
    squares = -2 * scaled @ scaled.T
    squares += norms
    squares += norms[:, None]
    return np.maximum(squares, 0, out=squares)
