"""How often a true member of a class would lie at least this far from it."""

import numpy as np
lazy from scipy.special import fdtrc

from separatrix.data.arrays import Floats, Ints
from separatrix.errors import SeparatrixError
from separatrix.methods.gaussian.heads import GaussianHead


def typicality(
    distances: Floats, dimensions: Ints, head: GaussianHead, held_out: Floats | None
) -> Floats:
    """P-values (K, n) of squared distances that span `dimensions` (n,) features each.

    `held_out` are the sorted distances of training rows from their classes, each out of fold.
    """
    some = dimensions.clip(min=1)
    if held_out is not None:
        return _by_rank(distances * (len(head.covariances.kept) / some), held_out)
    if head.covariances.too_few_rows:
        raise SeparatrixError(
            "output_unavailable",
            "With more features than rows, typicality needs out-of-fold distances, and this "
            "version has none. Train it with validation, or leave typicality out.",
        )
    return _by_predictive_f(distances, some, head)


def _by_predictive_f(distances: Floats, dimensions: Ints, head: GaussianHead) -> Floats:
    """Exact for Gaussian classes, with the error of the estimated mean and covariance."""
    covariances, counts = head.covariances, head.moments.counts
    own = (counts - 1 >= len(covariances.kept)) & (head.method.pooling == 0)
    degrees = np.where(own, counts - 1, head.moments.within_df)[:, None]
    divisors = np.where(own, covariances.class_divisors, covariances.pooled_divisor)[:, None]
    left = (degrees - dimensions + 1).clip(min=1)
    ratios = distances / divisors * (counts / (counts + 1))[:, None]
    return fdtrc(dimensions, left, ratios * left / dimensions)


def _by_rank(distances: Floats, held_out: Floats) -> Floats:
    ranks = (len(held_out) + 1 - held_out.searchsorted(distances)) / (len(held_out) + 1)
    # A rank stops at 1 / (m + 1), so past the largest distance a cautious power law takes over.
    farthest = max(held_out[-1], 1e-300)
    return ranks * (farthest / distances.clip(min=farthest)) ** 2
