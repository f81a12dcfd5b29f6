"""One temperature for all log-likelihoods, fitted to held-out rows at the observed class shares."""

from dataclasses import dataclass

import numpy as np

from separatrix.data.arrays import Floats, Ints, log_softmax, softmax

LOWEST, HIGHEST = 0.05, 1e12
RULED_OUT = -1e18
"""Stands for the log-likelihood of a class that a fold's training rows lacked."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Log-likelihoods of m held-out rows under each of C candidates."""

    gaps: Floats
    """(C, K, m): each class's log-likelihood less the true class's."""
    prior_gaps: Floats
    """(K, m): the same for log priors."""
    codes: Ints
    shares: Floats
    """(m,) weights that sum to 1."""
    smoothing: Floats
    """(C,): what the smoothing of the targets adds to the loss at a temperature of 1."""

    @classmethod
    def of(cls, log_likelihoods: Floats, codes: Ints, weights: Floats, priors: Floats) -> HeldOut:
        rows = np.arange(len(codes))
        gaps = (log_likelihoods - log_likelihoods[:, codes, rows][:, None]).clip(min=RULED_OUT)
        log_priors = np.log(priors.clip(min=1e-300))
        # The targets are smoothed by half a row, misjudged by as much as the hardest tenth are won
        # by. Without it, folds with no error would drive the temperature to zero; spread over all
        # rows, as in Platt's smoothing, the easy ones would drive it far too high.
        rivals = np.where(np.arange(len(priors))[:, None] == codes, RULED_OUT, gaps).max(axis=1)
        hardest = np.partition(np.abs(rivals), len(rows) // 10, axis=1)[:, len(rows) // 10]
        prior_gaps = log_priors[:, None] - log_priors[codes]
        return cls(gaps, prior_gaps, codes, weights / weights.sum(), hardest / 2 / len(rows))

    def losses(self, temperatures: Floats) -> Floats:
        """The log loss (C, m) of each row."""
        logs = log_softmax(self.gaps / temperatures[:, None, None] + self.prior_gaps, axis=1)
        return -logs[:, self.codes, np.arange(len(self.codes))]

    @np.errstate(over="ignore")
    def temperatures(self) -> Floats:
        """The best (C,) for each candidate: Newton's method on log T, kept inside a bracket."""
        low, high = (np.full(len(self.gaps), np.log(bound)) for bound in (LOWEST, HIGHEST))
        logs = np.log((self.smoothing * len(self.codes)).clip(1, HIGHEST / 10))
        active = np.arange(len(logs))
        for _ in range(40):
            scaled = self.gaps[active] * np.exp(-logs[active])[:, None, None]
            pulls = softmax(scaled + self.prior_gaps, axis=1)
            pulls *= scaled
            means = pulls.sum(axis=1)
            # The loss is convex in 1 / T; this is its slope there, over T.
            slope = means @ self.shares + self.smoothing[active] * np.exp(-logs[active])
            curve = (np.einsum("ckm,ckm->cm", pulls, scaled) - means**2) @ self.shares
            low[active] = np.where(slope > 0, logs[active], low[active])
            high[active] = np.where(slope > 0, high[active], logs[active])
            move = -np.log((1 - slope / curve.clip(min=1e-300)).clip(1e-3, 30))
            aim = logs[active] + move
            inside = (low[active] <= aim) & (aim <= high[active])
            aim = np.where(inside, aim, (low[active] + high[active]) / 2)
            unsettled, logs[active] = np.abs(aim - logs[active]) > 1e-2, aim
            if not len(active := active[unsettled]):
                break
        return np.exp(logs)

    def clearly_lower(self, losses: Floats, than: Floats, errors: float = 1.0) -> bool:
        """Whether one set of row losses beats another by more than its paired standard error."""
        gains = than - losses
        gain = gains @ self.shares
        error = np.sqrt(np.square(self.shares * (gains - gain)).sum())
        return bool(gain > errors * error and gain > 0.02 * (than @ self.shares))
