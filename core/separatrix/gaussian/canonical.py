"""Fisher's canonical axes: the directions that spread the classes most for their own spread."""

from typing import NamedTuple

import numpy as np

from separatrix.data.arrays import Floats


class Axes(NamedTuple):
    scaling: Floats
    """(r, p): centred rows times its transpose have unit variance within classes."""
    spreads: Floats
    """(r,): the between-class sum of squares of each axis, largest first."""
    centroids: Floats
    """(K, r)"""


def canonical_axes(means: Floats, solved: Floats, counts: Floats) -> Axes:
    """The axes, from centred class means (K, p) and those means times the inverse covariance."""
    root_counts = np.sqrt(counts)[:, None]
    between, directions = root_counts * means, root_counts * solved
    if len(between) > between.shape[1]:  # With many classes, work in the span of their means.
        basis = np.linalg.qr(between)[0].T
        between, directions = basis @ between, basis @ directions
    spreads, mixes = np.linalg.eigh(between @ directions.T)
    rank = min(int(np.count_nonzero(spreads > max(1e-13 * spreads[-1], 1e-20))), len(counts) - 1)
    spreads, mixes = spreads[::-1][:rank], mixes[:, ::-1][:, :rank]
    scaling = (mixes / np.sqrt(spreads)).T @ directions
    centroids = means @ scaling.T
    # The sign rule: the first class that is off an axis's centre lies on its negative side.
    size = np.abs(centroids)
    signs = -np.sign(centroids[(size > 1e-6 * size.max(axis=0)).argmax(axis=0), np.arange(rank)])
    return Axes(scaling * signs[:, None], spreads, centroids * signs)
