"""Calibrate candidates on held-out rows, keep the best of each method, and weigh those."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
lazy from scipy.optimize import minimize

from separatrix.data.arrays import Floats, Ints, Mask
from separatrix.methods.pool.calibration import Calibration
from separatrix.methods.pool.evidence import Evidence
from separatrix.tuning.calibration import HIGHEST, HeldOut

FLOOR_ROWS = 0.3
"""A member's likelihood ratios are at least this over the number of held-out rows."""
TOTAL_WEIGHT, PULL = 1.3, 5.0
"""Weights are drawn toward equal parts of this total: over 1, since errors partly cancel."""
LEAST_SHARE = 0.05
THRIFTY_ROWS, THRIFT = 300, 0.003
"""From so many rows, a kernel is dropped if the loss then rises by less than this share."""
COOLINGS = (1, 2, 5, 15)
KERNEL_SLOPE = 50.0
"""Where the search for a slope starts, for scores on the scale of probabilities."""


class Pooling(NamedTuple):
    members: Ints
    """The position of the best candidate of each method, LDA's first."""
    calibration: Calibration
    weights: Floats
    losses: Floats
    """(C,): each candidate's mean loss, once calibrated."""
    lda_temperature: float
    """For the best LDA, if it is to stand alone."""

    @classmethod
    def learn(cls, evidence: Evidence, methods: Sequence[str], are_kernels: Mask) -> Self:
        calibration = calibrated(evidence, are_kernels)
        ratios = calibration.log_ratios(evidence.scores)
        losses, names = evidence.loss(ratios) / evidence.size, np.array(methods)
        best = np.array(
            [np.where(names == name, losses, np.inf).argmin() for name in dict.fromkeys(methods)]
        )
        weights = weigh(evidence, ratios[best])
        if evidence.size >= THRIFTY_ROWS:
            weights = _with_fewer_kernels(evidence, ratios[best], weights, are_kernels[best])
        temperature = _temperature_alone(evidence, evidence.scores[best[0]])
        return cls(best, calibration.take(best), weights, losses, temperature)

    def log_likelihoods(self, evidence: Evidence) -> Floats:
        ratios = self.calibration.log_ratios(evidence.scores[self.members])
        return np.tensordot(self.weights, ratios, 1)

    def by_lda(self, evidence: Evidence) -> Floats:
        return evidence.scores[self.members[0]] / self.lda_temperature


def calibrated(evidence: Evidence, are_kernels: Mask) -> Calibration:
    """A temperature for each candidate; before it, if rows allow, LDA on a kernel's scores."""
    count, classes, _ = evidence.scores.shape
    slopes = np.where(are_kernels, KERNEL_SLOPE, 1)[:, None, None] * np.eye(classes)
    floor = FLOOR_ROWS / evidence.size
    scaled = Calibration(slopes, np.zeros((count, classes, 1)), evidence.shares, floor)
    tempered = _tempered(evidence, scaled)
    # LDA has K (K - 1) more things to learn, which noise or a few rows would flatter.
    if evidence.size < 30 * classes or np.bincount(evidence.codes, minlength=classes).min() < 2:
        return tempered
    losses = evidence.loss(tempered.log_ratios(evidence.scores))
    gains = evidence.loss(0 * evidence.scores[0]) - losses
    if len(strong := np.flatnonzero(are_kernels & (gains > 2 * classes * (classes - 1)))):
        own = replace(evidence, scores=evidence.scores[strong])
        found = _tempered(own, Calibration(*_discriminants(own), evidence.shares, floor))
        better = own.loss(found.log_ratios(own.scores)) < losses[strong]
        tempered.slopes[strong[better]] = found.slopes[better]
        tempered.intercepts[strong[better]] = found.intercepts[better]
    return tempered


def _temperature_alone(evidence: Evidence, scores: Floats) -> float:
    held = HeldOut.of(scores[None], evidence.codes, evidence.weights, evidence.shares)
    temperature = float(held.temperatures()[0])
    return temperature / max(evidence.credence(scores / temperature), temperature / HIGHEST)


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

    bounds = [(0.01, 4)] * len(usual)
    weights = minimize(objective, usual, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6).x
    least = min(LEAST_SHARE * weights.sum(), np.sort(weights)[-2:][0])  # Two always stay.
    kept = np.where(weights >= least, weights, 0)
    kept *= weights.sum() / kept.sum()
    return kept * evidence.credence(np.tensordot(kept, ratios, 1))


def _with_fewer_kernels(
    evidence: Evidence, ratios: Floats, weights: Floats, are_kernels: Mask
) -> Floats:
    """Kernels are most of the cost of scoring, and often say the same."""
    most = (1 + THRIFT) * evidence.loss(np.tensordot(weights, ratios, 1))
    while np.count_nonzero(weights) > 2 and weights[are_kernels].any():
        lightest = np.where(are_kernels & (weights > 0), weights, np.inf).argmin()
        others = (weights > 0) & (np.arange(len(weights)) != lightest)
        fewer = np.zeros(len(weights))
        fewer[others] = weigh(evidence, ratios[others])
        if evidence.loss(np.tensordot(fewer, ratios, 1)) > most:
            break
        weights = fewer
    return weights
