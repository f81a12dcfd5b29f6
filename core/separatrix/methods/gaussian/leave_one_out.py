"""Leave-one-out for plain LDA and QDA without refitting, by the Sherman-Morrison formula."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from separatrix.data.arrays import Floats, blocks, dense
from separatrix.data.dataset import Dataset

if TYPE_CHECKING:
    from separatrix.methods.gaussian.heads import GaussianHead, LinearHead

LEAST_LEFT = 1e-6
"""A row that leaves less than this share of some direction's variance is refitted instead."""


def closed_form[H](leave: Callable[[H, Dataset], Floats], head: H, data: Dataset) -> Floats:
    """Log-likelihoods (K, n), up to a constant for each row; NaN where the formula is not exact.

    Leaving out a row of weight w takes away one of its w copies.
    """
    scores = np.empty((len(data.classes), len(data)))
    with np.errstate(all="ignore"):
        for span in blocks(len(data), max(len(data.features), len(data.classes)), least=1024):
            scores[:, span] = leave(head, data.take(span))
    return scores


def _geometry(head: GaussianHead, data: Dataset) -> tuple[Floats, Floats, Floats, Floats]:
    """Distances (K, n), own-class distances, the weight removed, and how far the mean recoils."""
    distances, removed = head.distances(dense(data.x)), data.unit_weights
    counts = head.covariances.moments.counts[data.codes]
    return (
        distances,
        distances[data.codes, np.arange(len(data))],
        removed,
        counts / (counts - removed),
    )


def from_pooled(head: LinearHead, data: Dataset) -> Floats:
    distances, own, removed, recoil = _geometry(head, data)
    divisor = head.covariances.pooled_divisor
    lengths = -2 * head.intercepts
    apart = (
        lengths[:, None] + lengths[data.codes] - 2 * head.means @ head.coefficients[data.codes].T
    )
    # The law of cosines gives each row's inner product of offsets from its own class and another.
    inner = (distances + own - apart) / 2
    pull = removed * recoil / divisor
    left = 1 - pull * own
    distances += pull * inner**2 / left
    distances[data.codes, np.arange(len(data))] *= recoil**2
    return np.where(left > LEAST_LEFT, -distances * (1 - removed / divisor) / 2, np.nan)


def from_own_class(head: GaussianHead, data: Dataset) -> Floats:
    distances, own, removed, recoil = _geometry(head, data)
    log_dets = np.array([[head.covariance_of(k).log_det] for k in range(len(distances))])
    divisors = head.covariances.class_divisors[data.codes]
    left, thinning = 1 - removed * recoil * own / divisors, 1 - removed / divisors
    scores = -(distances + log_dets) / 2
    log_det = log_dets[data.codes, 0] + np.log(left) - len(head.covariances.kept) * np.log(thinning)
    scores[data.codes, np.arange(len(data))] = -(own * recoil**2 * thinning / left + log_det) / 2
    return np.where(left > LEAST_LEFT, scores, np.nan)
