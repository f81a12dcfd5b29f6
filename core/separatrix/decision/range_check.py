"""Find values absurdly far beyond what training saw, such as -999 or millimetres for centimetres.

A Gaussian model is surest about just such rows. The limits are generous, since a genuine row must
hardly ever lose its class, and they lie further out on a side where the feature has a long tail.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats, Ints, Mask, Rows, blocks, column_limits, is_sparse
from separatrix.data.inputs import Extent, Inputs

REACH = 8
"""A limit is this many times as far from the mean as the farthest value of a short tail."""
SDS = 40
"""And this many standard deviations, where the farthest values are not known."""
NO_ROWS: Ints = np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class RangeCheck:
    low: Floats
    high: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, inputs: Inputs, extent: Extent | None, used: Ints) -> Self:
        """A feature that is constant, or not among those `used`, cannot mislead."""
        mean, sd = inputs.mean, inputs.total_sd
        if extent is None:
            low, high = mean - SDS * sd, mean + SDS * sd
            high = np.where((mean > 0) & (mean < 1), np.maximum(high, 1), high)  # A rare level.
            low = np.where((mean > 0) & (mean < 1), np.minimum(low, 0), low)
        else:
            below, above = (
                np.fmax(mean - extent.least, sd / 2),
                np.fmax(extent.greatest - mean, sd / 2),
            )
            heaviness = np.maximum(1, np.maximum(below, above) / (3 * sd)) ** 2
            seen = inputs.counts.sum() * (1 - inputs.missing)
            reach = REACH * (1 + 20 / seen)
            # Where long tails are the rule, few rows will have missed some of many features' tails.
            reach *= (1 + 4 * len(used) / seen) ** np.fmin(1, np.nanmean(heaviness) - 1)
            # A long tail above says nothing of the side below, if no value there is negative.
            downward = np.maximum(below / above, np.where(extent.least < 0, heaviness, 1))
            low = mean - reach * below * downward
            high = mean + reach * above * np.maximum(above / below, 1) * heaviness
        counts = np.zeros(len(mean), bool)
        counts[used] = sd[used] > 1e-14 * np.abs(mean[used])
        return cls(np.where(counts, low, -np.inf), np.where(counts, high, np.inf))

    @classmethod
    def around(cls, extent: Extent) -> Self:
        """With no mean or SD to show a long tail, allow for one."""
        reach = REACH * np.where(
            extent.greatest > extent.least, extent.greatest - extent.least, np.inf
        )
        return cls(extent.least - reach, extent.greatest + reach)

    @cached_property
    def _one_row(self) -> tuple[Floats, Floats]:
        return self.low[None], self.high[None]

    def beyond(self, x: Floats) -> Mask:
        return (x < self.low) | (x > self.high)

    def rows(self, x: Rows) -> Ints:
        """The positions of the rows with such a value."""
        if is_sparse(x):
            far = (x.data < self.low[x.indices]) | (x.data > self.high[x.indices])
            return np.unique(x.indptr.searchsorted(far.nonzero()[0], "right") - 1)
        if len(x) == 1:
            low, high = self._one_row
            return (
                np.zeros(1, np.intp)
                if b"\1" in (x < low).tobytes() + (x > high).tobytes()
                else NO_ROWS
            )
        found = [
            span.start + self.beyond(x[span]).any(axis=1).nonzero()[0]
            for span in blocks(*x.shape)
            if np.count_nonzero(self.beyond(column_limits(x[span])))
        ]
        return np.concatenate(found) if found else NO_ROWS
