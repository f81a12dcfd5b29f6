"""Factorisations that turn a positive definite matrix into a whitener and a log determinant.

They use NumPy alone: alternating with SciPy would set two BLAS thread pools against each other.
"""

import numpy as np

from separatrix.data.arrays import Floats

RANK_TOLERANCE = 1e-10
"""A feature is dependent if earlier ones leave less than this share of its variance."""


def full_rank_cholesky(matrix: Floats) -> Floats | None:
    try:
        lower = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
    return lower if (lower.diagonal() ** 2 > RANK_TOLERANCE * matrix.diagonal()).all() else None


def whiten_lower(lower: Floats) -> tuple[Floats, float]:
    return invert_lower(lower).T, 2 * float(np.log(lower.diagonal()).sum())


def invert_lower(lower: Floats) -> Floats:
    """Invert a triangular matrix by halves, at a quarter of the cost of a general inverse."""
    if len(lower) <= 48:
        return np.linalg.inv(lower.T).T
    half = len(lower) // 2
    inverse = np.zeros_like(lower)
    top = inverse[:half, :half] = invert_lower(lower[:half, :half])
    bottom = inverse[half:, half:] = invert_lower(lower[half:, half:])
    inverse[half:, :half] = -bottom @ (lower[half:, :half] @ top)
    return inverse


def by_cholesky(matrix: Floats) -> tuple[Floats, float]:
    return whiten_lower(np.linalg.cholesky(matrix))


def by_eigen(matrix: Floats) -> tuple[Floats, float]:
    scale = np.sqrt(matrix.diagonal())
    values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    return _from_spectrum(values, vectors, scale)


def by_svd(matrix: Floats) -> tuple[Floats, float]:
    scale = np.sqrt(matrix.diagonal())
    vectors, values, _ = np.linalg.svd(matrix / np.outer(scale, scale))
    return _from_spectrum(values, vectors, scale)


def _from_spectrum(values: Floats, vectors: Floats, scale: Floats) -> tuple[Floats, float]:
    if values.min() <= 0:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    log_det = np.log(values).sum() + 2 * np.log(scale).sum()
    return vectors / np.sqrt(values) / scale[:, None], float(log_det)


WHITENERS = {"cholesky": by_cholesky, "eigen": by_eigen, "svd": by_svd}
