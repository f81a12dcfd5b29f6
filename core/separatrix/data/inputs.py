"""What the training rows looked like as they were sent, before any step."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from separatrix.data.arrays import (
    BLOCK_CELLS,
    Floats,
    Ints,
    Mask,
    column_limits,
    dense,
    grouped,
    is_sparse,
)
from separatrix.data.dataset import Dataset, kish_sizes
from separatrix.data.moments import Moments
from separatrix.data.reader import Reader, State
from separatrix.data.scatter import RowScatter

CORRELATION_SIDE = 300
EXTENT_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Extent:
    """The least and greatest value of each feature, among many evenly spaced rows."""

    least: Floats
    greatest: Floats
    indicators: Ints
    """The features that are only ever 0 or 1."""

    @classmethod
    def of(cls, data: Dataset) -> Self:
        x = data.x
        if is_sparse(x):
            return cls(x.min(axis=0).toarray(), x.max(axis=0).toarray(), np.empty(0, np.intp))
        some = x if x.size <= BLOCK_CELLS else x[:: 1 + len(x) // EXTENT_ROWS]
        least, greatest = column_limits(some)
        if len(some) < len(x) and len(flat := np.flatnonzero(~(least < greatest))):
            # Whatever else these hold is too rare for the sample to show.
            least[flat], greatest[flat] = column_limits(x[:, flat])
        unit = ((least >= 0) & (greatest <= 1)).nonzero()[0]
        if len(unit):
            unit = unit[
                ~(some[:, unit] % 1 > 0 if x.dtype.kind == "f" else some[:, unit] > 1).any(0)
            ]
            least[unit], greatest[unit] = 0, 1
        return cls(least, greatest, unit)

    def merge(self, other: Extent) -> Extent:
        return Extent(
            np.fmin(self.least, other.least),
            np.fmax(self.greatest, other.greatest),
            np.intersect1d(self.indicators, other.indicators),
        )

    def state(self) -> State:
        return {name: np.nan_to_num(values) for name, values in vars(self).items()}

    @classmethod
    def restore(cls, state: Reader, width: int) -> Self:
        least, greatest = state.array("least", width), state.array("greatest", width)
        return cls(least, greatest, state.positions("indicators", width))


@dataclass(frozen=True, eq=False)
class Inputs:
    """Each feature's mean and spread in each class, over the values that were given."""

    shares: Floats
    """(K,)"""
    counts: Floats
    """(K,): independent rows. With groups, it is those that count."""
    means: Floats
    """(K, p)"""
    sds: Floats
    """(K, p), over n_k. Where a class's own is unknown, the pooled one."""
    missing: Floats
    """(p,): the share of the rows that lack each feature."""
    correlation: Floats | None
    """(p, p), within classes, for up to `CORRELATION_SIDE` features."""

    @classmethod
    def from_moments(cls, moments: Moments) -> Self:
        scatter, width = moments.scatter, len(moments.origin)
        variances = np.tile(scatter.diagonal() / moments.total, (len(moments.counts), 1))
        if isinstance(scatter, RowScatter):
            variances = scatter.class_diagonals / moments.counts[:, None]
        elif scatter.by_class is not None:
            variances = scatter.by_class.diagonal(0, 1, 2) / moments.counts[:, None]
        within = scatter.times(np.eye(width)) if width <= CORRELATION_SIDE else None
        means, sds = moments.origin + moments.means, np.sqrt(variances.clip(min=0))
        return cls(moments.shares, moments.counts, means, sds, np.zeros(width), _scaled(within))

    @classmethod
    def from_rows(cls, data: Dataset) -> Self:
        """A class with no value of a feature is given the mean of all rows."""
        x, weights = dense(data.x), data.frequencies
        given, width = ~np.isnan(x), x.shape[1]
        centre = weights @ np.where(given, x, 0) / (weights @ given).clip(min=1e-300)
        residuals = np.where(given, x - centre, 0)
        means, sds = np.zeros((2, len(data.classes), width))
        for k, rows in enumerate(grouped(data.codes, len(data.classes))):
            totals = (weights[rows] @ given[rows]).clip(min=1e-300)
            means[k] = weights[rows] @ residuals[rows] / totals
            residuals[rows] -= given[rows] * means[k]
            sds[k] = np.sqrt(weights[rows] @ residuals[rows] ** 2 / totals)
        within = (residuals.T * weights) @ residuals if width <= CORRELATION_SIDE else None
        counts, missing = data.counts, weights @ ~given / weights.sum()
        return cls(counts / counts.sum(), counts, centre + means, sds, missing, _scaled(within))

    def counting_groups(self, data: Dataset) -> Self:
        if data.groups is None:
            return self
        sizes = kish_sizes(data.frequencies, data.codes, len(data.classes), data.groups)
        return replace(self, counts=np.where(sizes > 0, sizes, self.counts))

    @cached_property
    def mean(self) -> Floats:
        return self.shares @ self.means

    @cached_property
    def within_sd(self) -> Floats:
        return np.sqrt(self.shares @ self.sds**2)

    @cached_property
    def total_sd(self) -> Floats:
        return np.sqrt(self.within_sd**2 + self.shares @ (self.means - self.mean) ** 2)

    @property
    def look_binary(self) -> Mask:
        """Only zeros and ones have a variance of mean x (1 - mean)."""
        return np.isclose(self.total_sd**2, self.mean * (1 - self.mean), rtol=1e-9, atol=0)

    def updated(self, data: Dataset, positions: Ints, totals: Floats) -> Inputs:
        """With more rows, among whose classes these, of weights `totals`, move to `positions`."""
        new, old = Inputs.from_rows(data).counting_groups(data), np.zeros(len(data.classes))
        old[positions] = totals
        ours = old[:, None] * (1 - self.missing)
        theirs = data.counts[:, None] * (1 - new.missing)
        share = (ours / (ours + theirs).clip(min=1e-300))[positions]
        gap = self.means - new.means[positions]
        variances = share * self.sds**2 + (1 - share) * (new.sds[positions] ** 2 + share * gap**2)
        new.means[positions] += share * gap
        new.sds[positions] = np.sqrt(variances)
        new.counts[positions] += self.counts
        weights = old + data.counts
        missing = (1 - (ours + theirs).sum(axis=0) / weights.sum()).clip(min=0)
        shares = weights / weights.sum()
        return Inputs(shares, new.counts, new.means, new.sds, missing, self.correlation)

    def state(self) -> State:
        names = "shares", "counts", "means", "sds", "missing", "correlation"
        return {name: getattr(self, name) for name in names}

    @classmethod
    def restore(cls, state: Reader, class_count: int, width: int) -> Self:
        return cls(
            state.array("shares", class_count, positive=True),
            state.array("counts", class_count, positive=True),
            state.array("means", class_count, width),
            state.array("sds", class_count, width),
            state.array("missing", width),
            state.array("correlation", width, width) if "correlation" in state else None,
        )


def _scaled(scatter: Floats | None) -> Floats | None:
    if scatter is None:
        return None
    scale = np.sqrt(np.where(scatter.diagonal() > 0, scatter.diagonal(), np.inf))
    correlation = scatter / scale / scale[:, None]
    np.fill_diagonal(correlation, 1)
    return correlation
