"""Calibrate candidates on held-out rows, keep the best of each method, and weigh those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
lazy from scipy.optimize import minimize
lazy from scipy.special import expit

from separatrix.data.arrays import Floats, Ints, Mask, log_softmax
from separatrix.methods.pool.calibration import Calibration
from separatrix.tuning.calibration import HeldOut

FLOOR_ROWS = 0.3
TOTAL_WEIGHT, PULL = 1.3, 5.0
"""Weights are drawn toward equal parts of this total: over 1, since errors partly cancel."""
LEAST_SHARE = 0.05
COOLINGS = (1, 2, 5, 15)
HEAD_START = 4.0
"""Nats by which a pool must beat the class shares to be half believed."""
REGRESSION_SLOPE = 50.0
"""Where the search for a slope starts, for scores on the scale of probabilities."""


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

    def gain(self, log_likelihoods: Floats, over: Floats) -> float:
        """The fall in loss, discounted by the design effect of rows that come in groups."""
        gains = self.weights * (self.losses(over) - self.losses(log_likelihoods))
        if self.groups is None:
            return float(gains.sum())
        spread = gains - self.weights * gains.sum() / self.size
        totals = np.bincount(np.unique(self.groups, return_inverse=True)[1], spread)
        return float(gains.sum() / max(1, totals @ totals / (spread @ spread or 1)))

    def favours(self, log_likelihoods: Floats, over: Floats, margin: float = HEAD_START) -> bool:
        """Whether the gain is worth having: `margin` nats, and 2% of the loss besides."""
        return self.gain(log_likelihoods, over) > margin + 0.02 * float(self.loss(over))

    def credence(self, log_likelihoods: Floats) -> float:
        """From 0 to 1: how sure it is that these are better than no features at all."""
        return float(expit(self.gain(log_likelihoods, 0 * log_likelihoods) - HEAD_START))


class Pooling(NamedTuple):
    members: Ints
    """The position of the best candidate of each method."""
    calibration: Calibration
    weights: Floats
    losses: Floats
    """(C,): each candidate's mean loss, once calibrated."""

    @classmethod
    def learn(cls, evidence: Evidence, methods: Sequence[str], are_regressions: Mask) -> Self:
        calibration = calibrated(evidence, are_regressions)
        ratios = calibration.log_ratios(evidence.scores)
        losses, names = evidence.loss(ratios) / evidence.size, np.array(methods)
        best = [np.where(names == name, losses, np.inf).argmin() for name in dict.fromkeys(methods)]
        members = np.array(best)
        return cls(members, calibration.take(members), weigh(evidence, ratios[members]), losses)

    def log_ratios(self, evidence: Evidence) -> Floats:
        return self.calibration.log_ratios(evidence.scores[self.members])

    def log_likelihoods(self, evidence: Evidence) -> Floats:
        return np.tensordot(self.weights, self.log_ratios(evidence), 1)


def calibrated(evidence: Evidence, are_regressions: Mask) -> Calibration:
    """A temperature for each candidate; and first, where the rows allow, LDA on a regression."""
    count, classes, _ = evidence.scores.shape
    slopes = np.where(are_regressions, REGRESSION_SLOPE, 1)[:, None, None] * np.eye(classes)
    floor = FLOOR_ROWS / evidence.size
    scaled = Calibration(slopes, np.zeros((count, classes, 1)), evidence.shares, floor)
    tempered = _tempered(evidence, scaled)
    # LDA has K (K - 1) more things to learn, which noise or a few rows would flatter.
    if evidence.size < 30 * classes or np.bincount(evidence.codes, minlength=classes).min() < 2:
        return tempered
    losses = evidence.loss(tempered.log_ratios(evidence.scores))
    gains = evidence.loss(0 * evidence.scores[0]) - losses
    if len(strong := np.flatnonzero(are_regressions & (gains > 2 * classes * (classes - 1)))):
        own = replace(evidence, scores=evidence.scores[strong])
        found = _tempered(own, Calibration(*_discriminants(own), evidence.shares, floor))
        better = own.loss(found.log_ratios(own.scores)) < losses[strong]
        tempered.slopes[strong[better]] = found.slopes[better]
        tempered.intercepts[strong[better]] = found.intercepts[better]
    return tempered


def _tempered(evidence: Evidence, calibration: Calibration) -> Calibration:
    """One wild row can force a high temperature, although the floor already limits its loss. So
    lower ones are tried too, under the floor."""
    logits = calibration.logits(evidence.scores)
    held = HeldOut.of(logits, evidence.codes, evidence.weights, evidence.shares)
    tried = held.temperatures() / np.array(COOLINGS)[:, None]
    losses = [evidence.loss(calibration.tempered(own).log_ratios(evidence.scores)) for own in tried]
    best = np.argmin(losses + evidence.size * held.smoothing / tried, axis=0)
    return calibration.tempered(tried[best, np.arange(len(best))])


def _discriminants(evidence: Evidence) -> tuple[Floats, Floats]:
    """The slopes and intercepts of LDA with the scores as its features."""
    scores, codes, weights = evidence.scores, evidence.codes, evidence.weights
    identity = np.eye(len(evidence.shares))
    means = scores @ (identity[codes] * (weights / np.bincount(codes, weights)[codes])[:, None])
    residuals = scores - means[:, :, codes]
    within = (residuals * weights) @ residuals.mT / evidence.size
    ridge = 0.1 * np.trace(within, axis1=1, axis2=2) / len(identity) + 1e-9
    coefficients = np.linalg.solve(within + ridge[:, None, None] * identity, means)
    return coefficients.mT, -(coefficients * means).sum(axis=1)[:, :, None] / 2


def weigh(evidence: Evidence, ratios: Floats, total: float = TOTAL_WEIGHT) -> Floats:
    """Weights (M,) for log ratios (M, K, m), by multinomial regression with no negative slope."""
    flat, usual = ratios.reshape(len(ratios), -1), np.full(len(ratios), total / len(ratios))
    truth = np.arange(len(evidence.shares))[:, None] == evidence.codes

    def objective(weights: Floats) -> tuple[float, Floats]:
        logs = evidence.log_posteriors((weights @ flat).reshape(truth.shape))
        loss = (
            PULL * np.square(weights - usual).sum() - (logs * truth).sum(axis=0) @ evidence.weights
        )
        errors = (np.exp(logs) - truth) * evidence.weights
        return loss, flat @ errors.ravel() + 2 * PULL * (weights - usual)

    bounds = [(0, 4)] * len(usual)
    weights = minimize(objective, usual, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6).x
    kept = np.where(weights > LEAST_SHARE * weights.sum(), weights, 0)
    kept *= weights.sum() / (kept.sum() or 1)
    return kept * evidence.credence(np.tensordot(kept, ratios, 1))
