"""Bias-corrected bootstrap intervals for canonical coefficients and loadings."""

from typing import Any

import numpy as np
lazy from scipy.special import ndtr, ndtri

from separatrix.covariance.estimates import Covariances
from separatrix.data.arrays import Floats, Ints, blocks, grouped
from separatrix.data.dataset import Dataset
from separatrix.decision.prevalence import Z95
from separatrix.methods.gaussian.heads import GaussianHead

KEPT_CELLS = 2**26


def bootstrap(data: Dataset, lda: GaussianHead, replicates: int, seed: int) -> dict[str, Any]:
    """Resample rows within classes, or whole groups. The steps stay fixed.

    Each interval is (2, p, r): lower and upper limits, by feature and axis.
    """
    known, kept, scaling = lda.covariances, lda.covariances.kept, lda.axes.scaling
    if not known.has_plain_form or known.columns.floors.any() or not len(scaling):
        return {"error": "The bootstrap needs more rows than features, and no perfect separator."}
    if 3 * replicates * scaling.size > KEPT_CELLS:
        most = KEPT_CELLS // (3 * scaling.size)
        return {"error": f"This model has too many coefficients for more than {most} replicates."}
    x = lda.centred(data.x)[:, kept]
    members = grouped(data.codes, len(data.classes))
    rng, original = np.random.default_rng(seed), scaling[:, kept].T
    estimate = _statistics(*_moments(x, members, data.frequencies[None]), known, original)
    drawn = []
    for span in blocks(replicates, x.size // 16):
        weights = _resampled(data, members, len(range(replicates)[span]), rng)
        drawn.append(_statistics(*_moments(x, members, weights), known, original))
    values = np.concatenate(drawn)
    if len(values) < replicates / 2 or not len(estimate):
        return {"error": "Most resamples had a singular covariance. Add rows, or drop features."}
    limits = np.zeros((3, 2, scaling.shape[1], len(scaling)))
    limits[:, :, kept] = _bias_corrected(values, estimate[0]).swapaxes(0, 1)
    names = "coefficients", "standardized_coefficients", "structure"
    return {"replicates": len(values), "level": 0.95, **dict(zip(names, limits, strict=True))}


def _resampled(data: Dataset, members: list[Ints], count: int, rng: np.random.Generator) -> Floats:
    """How often each row occurs (count, n) in each resample."""
    if data.groups is not None:
        names, unit = np.unique(data.groups, return_inverse=True)
        draws = rng.multinomial(len(names), np.full(len(names), 1 / len(names)), size=count)
        return draws[:, unit] * data.frequencies
    weights = np.empty((count, len(data)))
    for rows in members:
        own = data.frequencies[rows]
        if data.is_relative:
            weights[:, rows] = own * rng.multinomial(
                len(own), np.full(len(own), 1 / len(own)), size=count
            )
            continue
        weights[:, rows] = rng.multinomial(max(1, round(own.sum())), own / own.sum(), size=count)
    return weights


def _moments(x: Floats, members: list[Ints], weights: Floats) -> tuple[Floats, Floats]:
    """For each set of weights: within scatter (B, p, p), and weighted centred means (B, K, p)."""
    within = np.zeros((len(weights), x.shape[1], x.shape[1]))
    counts = np.stack([weights[:, rows].sum(axis=1) for rows in members], axis=1)[:, :, None]
    means = np.stack([weights[:, rows] @ x[rows] for rows in members], axis=1) / counts.clip(
        min=1e-300
    )
    for k, rows in enumerate(members):
        centred = x[rows] - means[:, k, None]
        within += (centred.mT * weights[:, None, rows]) @ centred
    centre = (counts * means).sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    return within, np.sqrt(counts) * (means - centre)


def _statistics(within: Floats, between: Floats, known: Covariances, original: Floats) -> Floats:
    """Raw and standardised coefficients and loadings (B, 3, p, r) of each regular resample."""
    covariance = within / known.pooled_divisor
    variances = covariance.diagonal(axis1=1, axis2=2)[:, :, None]
    unit = (known.scatter.diagonal() / known.pooled_divisor) ** -0.5
    scaled = covariance * np.outer(unit, unit)
    usable = (np.linalg.eigvalsh(scaled)[:, 0] > 1e-12) & (variances > 0).all(axis=(1, 2))
    covariance, variances, between = covariance[usable], variances[usable], between[usable]
    directions = np.linalg.solve(scaled[usable], between.mT * unit[:, None]) * unit[:, None]
    spreads, mixes = np.linalg.eigh(between @ directions)
    rank = original.shape[1]
    axes = (
        directions @ (mixes / np.sqrt(spreads.clip(min=1e-300))[:, None])[:, :, ::-1][:, :, :rank]
    )
    axes = _aligned(axes, original.T @ covariance @ axes)
    pulled = covariance @ axes
    loadings = pulled / np.sqrt(variances * (axes * pulled).sum(axis=1, keepdims=True)).clip(
        min=1e-300
    )
    return np.stack([axes, axes * np.sqrt(variances), loadings], axis=1)


def _aligned(axes: Floats, likeness: Floats) -> Floats:
    """Give each original axis in turn the resample's most similar one left, with matching sign."""
    aligned, every = np.empty_like(axes), np.arange(len(axes))
    size = np.abs(likeness)
    for j in range(axes.shape[2]):
        match = size[:, j].argmax(axis=1)
        aligned[:, :, j] = axes[every, :, match] * np.sign(likeness[every, j, match])[:, None]
        size[every, :, match] = -1
    return aligned


def _bias_corrected(values: Floats, estimate: Floats) -> Floats:
    """Efron's percentile limits, shifted by how far the estimate lies from the median."""
    count = len(values)
    below = ((values < estimate).sum(axis=0) + (values <= estimate).sum(axis=0)) / (2 * count)
    bias = ndtri(below.clip(0.5 / count, 1 - 0.5 / count))
    ranks = np.rint(ndtr(np.array([2 * bias - Z95, 2 * bias + Z95])) * (count - 1)).astype(np.intp)
    return np.take_along_axis(np.sort(values, axis=0), ranks, axis=0)
