"""The two-class discriminant as a plain regression."""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse.linalg import LinearOperator, lsqr

from separatrix.data.arrays import Floats, is_sparse
from separatrix.data.dataset import Dataset
from separatrix.errors import SeparatrixError


class LeastSquaresDiscriminant(NamedTuple):
    """`x @ weights + intercept` is positive on the side of the first of `classes`."""

    weights: Floats
    intercept: float
    classes: tuple[Any, Any]


def least_squares(x: Any, labels: Any, ridge: float = 0.0) -> LeastSquaresDiscriminant:
    """Regress the targets N/N1 and -N/N2 on dense or sparse rows.

    The weights are (S_T + ridge I)^-1 N (m1 - m2), where S_T is the total scatter. With no ridge
    they point along Fisher's direction.
    """
    data, classes = Dataset.labelled(x, labels)
    rows = data.x.astype(np.float64)
    if len(classes) != 2 or not ridge >= 0 or not np.isfinite(rows.sum()):
        raise SeparatrixError(
            "invalid_regression",
            "The least-squares discriminant needs two classes, finite rows and a ridge of 0 or "
            "more. For anything else use fit(..., solver='lsqr').",
        )
    targets = (len(data) / data.counts * [1, -1])[data.codes]
    mean = rows.mean(axis=0)
    if not is_sparse(rows):
        rows -= mean
    shift = mean if is_sparse(rows) else np.zeros_like(mean)  # Centring would fill sparse rows.
    # Unit columns make LSQR converge whatever the features' units; the ridge is rescaled to match.
    scale = np.sqrt((rows * rows).sum(axis=0) + ridge)
    scale[scale == 0] = 1
    count, root_ridge = len(data), np.sqrt(ridge)
    design = LinearOperator(
        (count + len(mean), len(mean)),
        lambda b: np.append(rows @ (b / scale) - shift @ (b / scale), root_ridge * b / scale),
        lambda r: (r[:count] @ rows - r[:count].sum() * shift + root_ridge * r[count:]) / scale,
        dtype=float,
    )
    padded = np.pad(targets, (0, len(mean)))
    solved, reason, *_ = lsqr(design, padded, atol=1e-15, btol=1e-15, conlim=0, iter_lim=20_000)
    if reason == 7:
        raise SeparatrixError("not_converged", "The regression did not converge; raise the ridge.")
    weights = solved / scale
    return LeastSquaresDiscriminant(weights, float(-weights @ mean), tuple(classes.tolist()))
