"""Held-out scores, and how far they favour one set of log-likelihoods over another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats, Ints, Mask, log_softmax

LEAST_GAIN = 0.02
"""Of the loss. A smaller gain is not worth a more complicated model."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """The scores of m held-out rows under C candidates. Losses are summed over rows, in nats."""

    scores: Floats
    """(C, K, m)"""
    codes: Ints
    frequencies: Floats
    groups: Ints | None
    shares: Floats

    @cached_property
    def weights(self) -> Floats:
        """They sum to Kish's effective number of rows."""
        relative = self.frequencies / self.frequencies.max()
        return relative * relative.sum() / (relative @ relative)

    @cached_property
    def size(self) -> float:
        return float(self.weights.sum())

    def among(self, rows: Mask) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        own = self.scores[..., rows], self.codes[rows], self.frequencies[rows], groups
        return type(self)(*own, self.shares)

    def log_posteriors(self, log_likelihoods: Floats) -> Floats:
        return log_softmax(log_likelihoods + np.log(self.shares)[:, None], axis=-2)

    def losses(self, log_likelihoods: Floats) -> Floats:
        """(..., m) from (..., K, m)"""
        return -self.log_posteriors(log_likelihoods)[..., self.codes, np.arange(len(self.codes))]

    def loss(self, log_likelihoods: Floats) -> Floats:
        return self.losses(log_likelihoods) @ self.weights

    def gain(self, log_likelihoods: Floats, over: Floats | None = None) -> float:
        """The fall in loss, by default from that of the class shares.

        It is discounted by the design effect of rows that come in groups.
        """
        before = -np.log(self.shares)[self.codes] if over is None else self.losses(over)
        gains = self.weights * (before - self.losses(log_likelihoods))
        if self.groups is None:
            return float(gains.sum())
        spread = gains - self.weights * gains.sum() / self.size
        totals = np.bincount(np.unique(self.groups, return_inverse=True)[1], spread)
        return float(gains.sum() / max(1, totals @ totals / (spread @ spread or 1)))

    def favours(self, log_likelihoods: Floats, over: Floats, margin: float) -> bool:
        return self.gain(log_likelihoods, over) > margin + LEAST_GAIN * float(self.loss(over))

    def credence(self, log_likelihoods: Floats) -> float:
        """From 0 to 1: what to shrink these by, since luck alone can gain a nat or so."""
        gain = max(self.gain(log_likelihoods), 0)
        return gain / (gain + 1)
