"""Kernel ridge regression: exact, or in the span of some landmarks (Nystrom's method)."""

from collections.abc import Callable

import numpy as np
lazy from scipy.linalg.lapack import dposv

from separatrix.data.arrays import Floats, Ints


def solver(
    similarities: Floats, landmarks: Ints, targets: Floats, weights: Floats
) -> Callable[[float], Floats]:
    """From a ridge to dual coefficients (m, K), given the (n, m) similarities to the landmarks,
    which are overwritten."""
    if len(landmarks) == len(targets):
        return lambda ridge: solved(similarities.copy(), ridge / weights, targets)
    roots = np.sqrt(weights)[:, None]
    penalty = similarities[landmarks]
    design = np.multiply(similarities, roots, out=similarities)
    gram, pulls = design.T @ design, design.T @ (targets * roots)
    # Landmarks that are close together leave the normal equations singular to rounding.
    return lambda ridge: solved(gram + ridge * penalty, 1e-13 * gram.trace(), pulls)


def solved(matrix: Floats, diagonal: Floats | float, targets: Floats) -> Floats:
    """By Cholesky, with `diagonal` added to the symmetric `matrix`, which is overwritten."""
    matrix.flat[:: len(matrix) + 1] += diagonal
    _, solution, failed = dposv(matrix.T, targets, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The kernel matrix is singular.")
    return np.ascontiguousarray(solution)
