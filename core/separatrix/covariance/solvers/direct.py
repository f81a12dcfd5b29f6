"""Factorisations of a positive definite matrix, or of a stack of them.

Each gives a whitener, and factors whose product is the square root of the determinant. They use
NumPy alone: alternating with SciPy would set two BLAS thread pools against each other.
"""

import numpy as np

from separatrix.data.arrays import Floats

RANK_TOLERANCE = 1e-10
"""A feature is dependent if earlier ones leave less than this share of its variance."""


def diagonals(matrices: Floats) -> Floats:
    return matrices.diagonal(0, -2, -1)


def full_rank_cholesky(matrices: Floats) -> Floats | None:
    try:
        lower = np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return None
    regular = np.square(diagonals(lower)) > RANK_TOLERANCE * diagonals(matrices)
    return lower if np.count_nonzero(regular) == regular.size else None


def whiten_lower(lower: Floats) -> tuple[Floats, Floats]:
    return invert_lower(lower).mT, diagonals(lower)


def invert_lower(lower: Floats) -> Floats:
    """Invert a triangular matrix by halves, at a quarter of the cost of a general inverse."""
    half = lower.shape[-1] // 2
    if half <= 24:
        return np.linalg.inv(lower.mT).mT
    inverse = np.zeros_like(lower)
    top = inverse[..., :half, :half] = invert_lower(lower[..., :half, :half])
    bottom = inverse[..., half:, half:] = invert_lower(lower[..., half:, half:])
    inverse[..., half:, :half] = -bottom @ (lower[..., half:, :half] @ top)
    return inverse


def by_cholesky(matrices: Floats) -> tuple[Floats, Floats]:
    return whiten_lower(np.linalg.cholesky(matrices))


def by_eigen(matrices: Floats) -> tuple[Floats, Floats]:
    scale = np.sqrt(diagonals(matrices))[..., None]
    values, vectors = np.linalg.eigh(matrices / scale / scale.mT)
    return _from_spectrum(values, vectors, scale)


def by_svd(matrices: Floats) -> tuple[Floats, Floats]:
    scale = np.sqrt(diagonals(matrices))[..., None]
    vectors, values, _ = np.linalg.svd(matrices / scale / scale.mT)
    return _from_spectrum(values, vectors, scale)


def _from_spectrum(values: Floats, vectors: Floats, scale: Floats) -> tuple[Floats, Floats]:
    if values.min() <= 0:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    roots = np.sqrt(values)
    return vectors / roots[..., None, :] / scale, roots * scale[..., 0]


WHITENERS = {"cholesky": by_cholesky, "eigen": by_eigen, "svd": by_svd}
