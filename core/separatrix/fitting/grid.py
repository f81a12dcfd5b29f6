"""Score held-out rows under many candidates at once. One factorisation serves a shrinkage grid."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from separatrix.data.arrays import Floats, Rows, blocks, dense, is_sparse
from separatrix.errors import SeparatrixError
from separatrix.gaussian.estimator import Estimator, estimate
from separatrix.gaussian.family import Blend, Family
from separatrix.gaussian.heads import LinearHead


def grid_scores(family: Family, x: Rows, estimators: Sequence[Estimator]) -> tuple[Floats, Floats]:
    """Log-likelihoods, up to a constant for each row, and distances: both (C, K, m).

    They are NaN where an estimator does not exist for these moments.
    """
    moments = family.moments
    distances = np.full((len(estimators), len(moments.counts), x.shape[0]), np.nan)
    if not family.pooled.can_factor:
        return _by_solving(family, x, estimators, distances.copy()), distances
    log_dets = np.zeros(distances.shape[:2])
    kinds = groupby(enumerate(estimators), lambda item: (item[1].pooling, item[1].shrinkage > 0))
    for (pooling, shrunk), group in kinds:
        found = [c for c, _ in group]
        if not shrunk and family.too_few_rows:
            continue
        span = slice(found[0], found[-1] + 1)
        grid = np.array([estimator.shrinkage for estimator in estimators[span]], dtype=float)
        blends = [family.pooled] if pooling == 1 else family.by_class(pooling, shrunk)[0]
        for rows in blocks(x.shape[0], x.shape[1] // 64) if is_sparse(x) else [slice(None)]:
            centred = dense(x[rows]) - moments.origin
            for k, blend in enumerate(blends):
                own = slice(None) if len(blends) == 1 else slice(k, k + 1)
                swept = _sweep(blend, centred, moments.means[own], grid)
                distances[span, own, rows], log_dets[span, own] = swept
    log_likelihoods = -(distances + log_dets[:, :, None]) / 2
    if estimators[0].components:
        return _by_solving(family, x, estimators, np.full_like(distances, np.nan)), distances
    return log_likelihoods, distances


def _sweep(blend: Blend, centred: Floats, means: Floats, grid: Floats) -> tuple[Floats, Floats]:
    if grid[0] > 0:
        return blend.sweep(centred, means, grid)
    # Unshrunk, the factor that tested the rank is at hand, and is more accurate than a spectrum.
    covariances, _ = blend.covariances(0, "cholesky")
    if len(covariances) > 1:
        distances = [
            c.distances(centred - mean) for c, mean in zip(covariances, means, strict=True)
        ]
    else:
        pulls = covariances[0].solve(means)
        own = covariances[0].distances(centred) + np.vecdot(pulls, means)[:, None]
        distances = own - 2 * pulls @ centred.T
    return np.array([distances]), np.array([[covariance.log_det for covariance in covariances]])


def _by_solving(family: Family, x: Rows, estimators: Sequence[Estimator], out: Floats) -> Floats:
    """Fit each estimator in full, where no sweep applies."""
    for scores, estimator in zip(out, estimators, strict=True):
        try:
            head = estimate(family, estimator).head
        except SeparatrixError:
            continue
        assert isinstance(head, LinearHead)
        scores[...] = head.scores(x)[: len(scores)]
    return out
