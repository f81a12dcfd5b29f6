"""Score held-out rows under many settings at once. One factorisation serves a shrinkage grid."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from separatrix.covariance.estimates import Covariances, Scaled
from separatrix.data.arrays import Floats, Rows, dense_blocks
from separatrix.errors import SeparatrixError

if TYPE_CHECKING:
    from separatrix.methods.gaussian.method import Gaussian

GAP_WORK = 2e9
"""Multiplications for the rows with gaps in one fold."""


def sweep(covariances: Covariances, x: Rows, grid: Sequence[Gaussian]) -> tuple[Floats, Floats]:
    """Log-likelihoods, up to a constant for each row, and distances: both (C, K, m).

    They are NaN where a setting has no estimate from these moments.
    """
    moments = covariances.moments
    distances = np.full((len(grid), len(moments.counts), x.shape[0]), np.nan)
    if not covariances.can_factor:
        return _one_by_one(covariances, x, grid), distances
    log_dets, start = np.zeros(distances.shape[:2]), 0
    for (pooling, shrunk), group in groupby(grid, lambda one: (one.pooling, bool(one.shrinkage))):
        shrinkages = np.array([one.shrinkage for one in group], dtype=float)
        span, start = slice(start, start + len(shrinkages)), start + len(shrinkages)
        if not shrunk and covariances.too_few_rows:
            continue
        stacks = [covariances.pooled] if pooling == 1 else covariances.by_class(pooling, shrunk)[0]
        for rows, block in dense_blocks(x):
            centred = block - moments.origin
            for k, scaled in enumerate(stacks):
                own = slice(None) if len(stacks) == 1 else slice(k, k + 1)
                swept = _sweep(scaled, centred, moments.means[own], shrinkages)
                distances[span, own, rows], log_dets[span, own] = swept
    if grid[0].components:
        return _one_by_one(covariances, x, grid), distances
    return -(distances + log_dets[:, :, None]) / 2, distances


def integrate_gaps(
    covariances: Covariances, x: Floats, grid: Sequence[Gaussian], scores: Floats, distances: Floats
) -> None:
    """Score rows with gaps again, as the model will. If that is too dear, only the emptiest."""
    moments, width = covariances.moments, len(covariances.kept)
    gaps = np.isnan(x[:, covariances.kept]).sum(axis=1)
    side = min(width, moments.total)
    most = GAP_WORK / (len(grid) * len(moments.counts) * side * (width + side))
    rows = np.argsort(-gaps, kind="stable")[: int(most)]
    rows = rows[gaps[rows] > 0]
    for c, method in enumerate(grid if len(rows) else ()):
        with suppress(SeparatrixError):
            head = method.estimate(covariances)
            scores[c][:, rows], partial = head.marginal_fit(x[rows])
            distances[c][:, rows] = partial * (width / (width - gaps[rows]).clip(min=1))


def _sweep(scaled: Scaled, centred: Floats, means: Floats, grid: Floats) -> tuple[Floats, Floats]:
    if grid[0] > 0:
        return scaled.sweep(centred, means, grid)
    # Unshrunk, the factor that tested the rank is at hand, and is more accurate than a spectrum.
    covariances, _ = scaled.covariances(0, "cholesky")
    if len(covariances) > 1:
        distances = [
            c.distances(centred - mean) for c, mean in zip(covariances, means, strict=True)
        ]
    else:
        pulls = covariances[0].solve(means)
        own = covariances[0].distances(centred) + np.vecdot(pulls, means)[:, None]
        distances = own - 2 * pulls @ centred.T
    return np.array([distances]), np.array([[covariance.log_det for covariance in covariances]])


def _one_by_one(covariances: Covariances, x: Rows, grid: Sequence[Gaussian]) -> Floats:
    scores = np.full((len(grid), len(covariances.moments.counts), x.shape[0]), np.nan)
    for own, method in zip(scores, grid, strict=True):
        with suppress(SeparatrixError):
            own[...] = method.estimate(covariances).log_likelihoods(x)
    return scores
