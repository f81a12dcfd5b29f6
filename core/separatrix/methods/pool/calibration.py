"""Turn each member's scores into log-likelihood ratios that can be added up."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats, Ints, log_mean, log_softmax, softmax, widened
from separatrix.data.reader import Reader


@dataclass(frozen=True, eq=False)
class Calibration:
    """For each of M members: log(posterior / share + floor), under a linear map of its scores."""

    slopes: Floats
    """(M, K, K)"""
    intercepts: Floats
    """(M, K, 1)"""
    shares: Floats
    """(K,)"""
    floor: float
    """So that no member, however sure, can rule a class out against all the others."""

    def logits(self, scores: Floats) -> Floats:
        return self.slopes @ scores + self.intercepts

    def log_ratios(self, scores: Floats) -> Floats:
        """(M, K, n), as the scores are."""
        ratios = softmax(self.logits(scores), axis=1)
        ratios /= (self.shares @ ratios)[:, None]
        return np.log(ratios + self.floor)

    def secants(self, scores: Floats, before: Floats) -> Floats:
        """(M, n, K, K): matrices that take each change of scores exactly to that of the log ratios.

        A change in a logarithm is the change over the logarithmic mean, as in a Divisia index.
        """
        log_shares, log_floor = np.log(self.shares)[:, None], np.log(self.floor)
        new, old = (log_softmax(self.logits(s) + log_shares, axis=1) for s in (scores, before))
        means = log_mean(new, old)
        floored = (np.logaddexp(posterior, log_floor + log_shares) for posterior in (new, old))
        damping = np.exp(means - log_mean(*floored)).mT[..., None]
        centring = np.eye(len(self.shares)) - softmax(means, axis=1).mT[:, :, None]
        return damping * centring @ self.slopes[:, None]

    def tempered(self, temperatures: Floats) -> Self:
        by = temperatures[:, None, None]
        return replace(self, slopes=self.slopes / by, intercepts=self.intercepts / by)

    def take(self, members: Ints) -> Self:
        return replace(self, slopes=self.slopes[members], intercepts=self.intercepts[members])

    def widened(self, positions: Ints, shares: Floats) -> Self:
        """Nothing is known of a new class, so then every class gets its member's mean slope."""
        old, new = len(self.shares), len(shares)
        if new == old:
            return self
        contrasts = np.trace(self.slopes, axis1=1, axis2=2) - self.slopes.sum(axis=(1, 2)) / old
        slopes = (contrasts / (old - 1))[:, None, None] * np.eye(new)
        shares = widened(self.shares, positions, shares)
        return type(self)(slopes, np.zeros((len(slopes), new, 1)), shares, self.floor)

    @classmethod
    def restore(cls, state: Reader, members: int, classes: int) -> Self:
        return cls(
            state.array("slopes", members, classes, classes),
            state.array("intercepts", members, classes, 1),
            state.array("shares", classes, positive=True),
            state.number("floor", 1e-100, 1),
        )
