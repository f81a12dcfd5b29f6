"""Fisher's canonical axes: the directions that spread the classes most for their own spread."""

import math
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
    least = max(1e-13 * spreads.item(-1), 1e-20)
    rank = min(sum(spread > least for spread in spreads.tolist()), len(counts) - 1)
    spreads, mixes = spreads[: -rank - 1 : -1], mixes.T[: -rank - 1 : -1]
    scaling = mixes @ directions / np.sqrt(spreads)[:, None]
    centroids = means @ scaling.T
    signs = np.array([_sign(axis) for axis in centroids.T.tolist()])
    return Axes(scaling * signs[:, None], spreads, centroids * signs)


def reduced_rank(
    means: Floats, counts: Floats, axes: Axes, rank: int
) -> tuple[Floats, Floats, Axes]:
    """Means, coefficients and axes of the Gaussian model whose means lie on the first axes."""
    axes = Axes(axes.scaling[:rank], axes.spreads[:rank], axes.centroids[:, :rank])
    loadings = (counts * axes.centroids.T) @ means / axes.spreads[:, None]
    return axes.centroids @ loadings, axes.centroids @ axes.scaling, axes


def _sign(centroids: list[float]) -> float:
    """The sign rule: the first class that is off an axis's centre lies on its negative side."""
    least = 1e-6 * max(map(abs, centroids))
    return next((-math.copysign(1, value) for value in centroids if abs(value) > least), 1.0)
