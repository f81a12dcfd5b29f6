"""A covariance is what it does: measure distances, solve, and fill in what is missing."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from separatrix.data.arrays import Floats, Ints, Mask, blocks, squared_norms


class Covariance(Protocol):
    """S, in p features. A feature that the singularity policy dropped counts for nothing."""

    @property
    def log_det(self) -> float: ...

    def distances(self, centred: Floats) -> Floats:
        """Squared Mahalanobis lengths (n,) of (n, p) rows."""

    def solve(self, centred: Floats) -> Floats:
        """(n, p) rows times the inverse of S."""

    def complete(self, centred: Floats, missing: Mask) -> Floats:
        """Write conditional means over the `missing` (n, p) cells of (n, J, p) rows, given as 0.

        A completed row is as far away as its observed part is under the marginal covariance.
        Returns that marginal's log determinant (n,).
        """


@dataclass(frozen=True, eq=False)
class DenseCovariance:
    whitener: Floats
    """(p, rank): rows times this have the identity for their covariance."""
    log_det: float

    @cached_property
    def precision(self) -> Floats:
        return self.whitener @ self.whitener.T

    def distances(self, centred: Floats) -> Floats:
        return squared_norms(centred @ self.whitener)

    def solve(self, centred: Floats) -> Floats:
        return centred @ self.whitener @ self.whitener.T

    def complete(self, centred: Floats, missing: Mask) -> Floats:
        log_dets = np.full(len(centred), self.log_det)
        unit = np.sqrt(self.precision.diagonal())
        pulls = (centred.reshape(-1, len(unit)) @ self.precision).reshape(centred.shape)
        for rows, gaps in _by_gap_count(missing & (unit > 0)):
            units = unit[gaps][:, :, None]
            block = self.precision[gaps[:, :, None], gaps[:, None, :]] / units / units.mT
            pull = pulls[rows[:, None], :, gaps] / units
            centred[rows[:, None], :, gaps] = -np.linalg.solve(block, pull) / units
            log_dets[rows] += np.linalg.slogdet(block)[1] + 2 * np.log(units).sum(axis=(1, 2))
        return log_dets


@dataclass(frozen=True, eq=False)
class DiagonalCovariance:
    inverse_scale: Floats
    """(p,): one over each standard deviation."""

    @cached_property
    def log_variances(self) -> Floats:
        return -2 * np.log(np.where(self.inverse_scale > 0, self.inverse_scale, 1))

    @property
    def log_det(self) -> float:
        return float(self.log_variances.sum())

    def distances(self, centred: Floats) -> Floats:
        return squared_norms(centred * self.inverse_scale)

    def solve(self, centred: Floats) -> Floats:
        return centred * self.inverse_scale**2

    def complete(self, centred: Floats, missing: Mask) -> Floats:
        return ~missing @ self.log_variances


def _by_gap_count(missing: Mask) -> Iterator[tuple[Ints, Ints]]:
    """Rows (m,) that lack equally many features, and which ones (m, count): one stacked solve."""
    counts = missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        rows = np.flatnonzero(counts == count)
        for span in blocks(len(rows), count**2):
            yield rows[span], missing[rows[span]].nonzero()[1].reshape(-1, count)
