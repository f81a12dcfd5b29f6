"""Weigh each feature by how much a fitted function leans on it, so that idle ones blur no distance.

This is the diagonal form of the recursive feature machine of Radhakrishnan and others (2024).
"""

import numpy as np

from separatrix.data.arrays import Floats, squared_norms
from separatrix.methods.kernel_ridge.ridge import solved
from separatrix.methods.kernel_ridge.space import squared_distances

RIDGE = 0.1
MOST_FEATURES = 256
LEAST_WEIGHT = 0.02


def relevance(scaled: Floats, targets: Floats, rounds: int) -> Floats:
    """(q,) weights up to 1. Those too small to matter are 0, which makes scoring cheaper."""
    weights = np.ones(scaled.shape[1])
    for _ in range(rounds):
        weights = weights * _gradient_sizes(scaled * weights, targets)
        if not weights.any():
            return np.ones_like(weights)
        weights /= weights.max()
    weights[np.argsort(-weights, kind="stable")[MOST_FEATURES:]] = 0
    return np.where(weights < LEAST_WEIGHT, 0, weights)


def _gradient_sizes(z: Floats, targets: Floats) -> Floats:
    """Fit the targets under the kernel exp(-distance), and sum its squared slopes at the rows."""
    distances = squared_distances(z)
    np.sqrt(distances, out=distances)
    distances /= distances.mean() or 1
    kernel = np.exp(-distances)
    distances[distances < 1e-4] = np.inf  # At a row itself the kernel has a cusp, and no slope.
    pull = np.divide(kernel, distances, out=distances)
    dual = solved(kernel, RIDGE, targets)
    # Class k's gradient at row i is the sum over rows l of pull[i, l] dual[l, k] (z[l] - z[i]).
    totals = pull @ dual
    if z.shape[1] * targets.shape[1] < len(z):
        gradients = (
            pull @ (own[:, None] * z) - total[:, None] * z
            for own, total in zip(dual.T, totals.T, strict=True)
        )
        return np.sqrt(np.sum([squared_norms(gradient.T) for gradient in gradients], axis=0))
    # With many features it is cheaper to sum their squares as one quadratic form.
    form = (pull @ pull.T) * (dual @ dual.T) - 2 * pull * (dual @ totals.T)
    form[np.diag_indices(len(z))] += squared_norms(totals)
    return np.sqrt(np.einsum("ij,ij->j", z, form @ z).clip(min=0))
