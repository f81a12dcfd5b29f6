"""Mardia's (1970) multivariate skewness and kurtosis, with the covariance divided by n."""

import math
from typing import Any

import numpy as np
lazy from scipy.special import chdtrc, ndtr

from separatrix.covariance.solvers.direct import full_rank_cholesky, invert_lower
from separatrix.data.arrays import Floats, blocks, squared_norms

WORK = 1e9
"""Multiplications for all classes together; a sample of the rows is tested if they need more."""


def affordable_rows(class_count: int, width: int) -> int:
    """Rows of each class. Skewness costs p^3 a row by third moments, or n p by inner products."""
    budget = WORK / class_count
    return int(min(20_000, max(budget / width**3, math.sqrt(budget / width))))


def mardia(rows: Floats, weights: Floats) -> dict[str, Any]:
    count, width = float(weights.sum()), rows.shape[1]
    shares = weights / count
    centred = rows - rows[0]
    centred -= shares @ centred
    lower = full_rank_cholesky((centred.T * shares) @ centred) if len(rows) > width else None
    if lower is None:
        return {"error": "The covariance of this class is singular, or its rows are too few."}
    white = centred @ invert_lower(lower).T
    skewness, kurtosis = _skewness(white, shares), float(shares @ squared_norms(white) ** 2)
    skew_df, normal = math.comb(width + 2, 3), width * (width + 2)
    z = (kurtosis - normal) / math.sqrt(8 * normal / count)
    return {
        "b1p": skewness,
        "skew_chi2": count * skewness / 6,
        "skew_df": skew_df,
        "skew_p": float(chdtrc(skew_df, count * skewness / 6)),
        "b2p": kurtosis,
        "kurtosis_z": z,
        "kurtosis_p": float(2 * ndtr(-abs(z))),
        "rows": len(rows),
    }


def _skewness(white: Floats, shares: Floats) -> float:
    """The mean cubed inner product of the rows, which is also the sum of squared third moments."""
    count, width = white.shape
    total = 0.0
    if width**2 < 3 * count:
        # Each moment is found once, under its first feature, and counted for its permutations.
        features = np.ascontiguousarray(white.T)
        for rest in (features[j:] for j in range(width)):
            squares = np.square((rest * (shares * rest[0])) @ rest.T)
            total += 3 * float(squares[:, 1:].sum()) + squares.item(0)
        return total
    for span in blocks(count, count):
        products = white[span] @ white.T
        total += float(shares[span] @ (products * products * products) @ shares)
    return total
