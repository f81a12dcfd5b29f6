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

REACH = 5
"""A limit is this many times as far from the mean as the farthest value of a short tail."""
SDS = 40
"""And this many standard deviations, where the farthest values are not known."""
CODES = np.array([-99, *(sign * (10**digits - 1) for digits in range(3, 10) for sign in (1, -1))])
"""What people type for a missing value. Hardly a measurement is exactly one, so less is asked."""
CODE_REACH = 2
NO_ROWS: Ints = np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class RangeCheck:
    limits: Floats
    """(2, p): the lower and the upper."""
    usual: Floats
    """(2, p): narrower limits, for one of the `CODES`."""

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, inputs: Inputs, extent: Extent | None, used: Ints) -> Self:
        """A feature that is constant, or not among those `used`, cannot mislead."""
        mean, sd, sides = inputs.mean, inputs.total_sd, np.array([[-1], [1]])
        if extent is None:
            is_level = (mean > 0) & (mean < 1)  # If rare, it is many SDs from its mean.
            reach = np.maximum(SDS * sd, is_level * np.array([mean, 1 - mean]))
            usual = reach / 5
        else:
            farthest = np.fmax([mean - extent.least, extent.greatest - mean], sd / 2)
            seen = inputs.counts.sum() * (1 - inputs.missing)
            reach = farthest * _stretch(farthest / sd, extent.least < 0, seen, len(used))
            usual = CODE_REACH * farthest
        is_checked = np.zeros(len(mean), bool)
        is_checked[used] = sd[used] > 1e-14 * np.abs(mean[used])
        return cls(*(mean + sides * np.where(is_checked, far, np.inf) for far in (reach, usual)))

    @classmethod
    def around(cls, extent: Extent) -> Self:
        """With no mean or SD to show a long tail, allow for one."""
        ends = np.array([extent.least, extent.greatest])
        span = np.where(ends[1] > ends[0], ends[1] - ends[0], np.inf) * np.array([[-1], [1]])
        return cls(ends + 2 * REACH * span, ends + CODE_REACH * span)

    def beyond(self, x: Floats, columns: Ints | slice = slice(None)) -> Mask:
        is_far, is_unusual = (_outside(x, ends[:, columns]) for ends in (self.limits, self.usual))
        is_far[is_unusual] |= np.isin(x[is_unusual], CODES)
        return is_far

    def rows(self, x: Rows) -> Ints:
        """The positions of the rows with such a value."""
        if is_sparse(x):
            far = self.beyond(x.data, x.indices).nonzero()[0]
            return np.unique(x.indptr.searchsorted(far, "right") - 1)
        if x.size <= 2**12:  # Searching bytes is several times quicker than `any`.
            low, high = self._one_row
            if b"\1" not in (x < low).tobytes() + (x > high).tobytes():
                return NO_ROWS
        found = [
            span.start + self.beyond(x[span]).any(axis=1).nonzero()[0]
            for span in blocks(*x.shape)
            if np.count_nonzero(_outside(column_limits(x[span]), self.usual))
        ]
        return np.concatenate(found) if found else NO_ROWS

    @cached_property
    def _one_row(self) -> tuple[Floats, Floats]:
        return self.usual[:1], self.usual[1:]


def _outside(x: Floats, limits: Floats) -> Mask:
    return (x < limits[0]) | (x > limits[1])


def _stretch(farthest: Floats, is_signed: Mask, seen: Floats, width: int) -> Floats:
    """How many times as far as the `farthest` values (2, p), in SDs, a genuine one may yet lie."""
    heaviness = np.maximum(1, farthest.max(axis=0) / 3) ** 2
    # A long tail above says nothing of the side below, if no value there is negative.
    tails = np.maximum(farthest / farthest[::-1], [np.where(is_signed, heaviness, 1), heaviness])
    # Where long tails are the rule, few rows will have missed those of some of many features.
    unseen = (1 + 4 * width / seen) ** np.fmin(1, np.nanmean(heaviness) - 1)
    return REACH * (1 + 50 / seen) * unseen * tails
