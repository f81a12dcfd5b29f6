"""Features whose means in a batch fit no mixture of the classes: their measurement has changed."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.optimize import nnls
lazy from scipy.special import ndtri

from separatrix.data.arrays import Floats, Ints, Rows, is_sparse
from separatrix.data.inputs import Inputs
from separatrix.errors import SeparatrixError, listed

LEVEL = 0.001
"""Of the test, over all features."""
LEAST_SHIFT = 0.2
"""In within-class SDs. In a huge batch, a shift too small to matter is still significant."""
MOST_SHIFTED = 1 / 3


def shifted_features(x: Rows, inputs: Inputs, used: Ints, names: Sequence[str]) -> Ints:
    """Leave out the worst misfit until the rest fit one mixture; refuse if few would be left."""
    sizes, means, variances = _column_moments(x)
    spread = np.maximum(inputs.within_sd, 0.05 * inputs.total_sd)
    judged = used[(sizes[used] > 1) & (spread[used] > 1e-14 * np.abs(inputs.mean[used]))]
    if not len(judged):
        return judged
    limit, kept = -ndtri(LEVEL / 2 / len(judged)), judged
    shares = inputs.shares
    while len(kept) >= (1 - MOST_SHIFTED) * len(judged):
        centres = inputs.means[:, kept] - means[kept]
        for _ in range(2):  # The errors depend on the shares, as rare classes are less well known.
            trained = shares**2 / inputs.counts @ np.maximum(inputs.sds, spread)[:, kept] ** 2
            errors = np.sqrt(
                np.maximum(variances[kept], spread[kept] ** 2) / sizes[kept]
                + trained / (1 - inputs.missing[kept]).clip(min=1e-9)
            )
            shares = _nearest_mixture(centres / errors)
        freedom = 1 - _leverages(centres[shares > 0] / errors)
        gaps = np.abs(shares @ centres)
        misfits = gaps / errors / np.sqrt(freedom) * (gaps / freedom > LEAST_SHIFT * spread[kept])
        if not (count := np.count_nonzero(misfits > limit)):
            # With no more features than the shares can absorb, any of them could be the culprit.
            if len(kept) == len(judged) or len(kept) >= np.count_nonzero(shares):
                return np.setdiff1d(judged, kept)
            break
        kept = np.delete(kept, np.argsort(-misfits)[: 1 + count // 10])
    culprits = listed(names[j] for j in np.setdiff1d(judged, kept))
    raise SeparatrixError(
        "drift",
        f"These rows fit no mixture of the classes, chiefly in {culprits}. "
        "Their measurement or population has changed, so no prevalence can be estimated. "
        "Check the units, or give priors, or train on recent rows.",
    )


def _column_moments(x: Rows) -> tuple[Floats, Floats, Floats]:
    if is_sparse(x):
        means = x.mean(axis=0)
        return np.full(len(means), x.shape[0]), means, (x * x).mean(axis=0) - means**2
    given = ~np.isnan(x)
    sizes = given.sum(axis=0)
    means = np.sum(x, axis=0, where=given, dtype=np.float64) / sizes.clip(min=1)
    return sizes, means, np.sum((x - means) ** 2, axis=0, where=given) / sizes.clip(min=1)


def _nearest_mixture(centres: Floats) -> Floats:
    """The shares (K,) whose mixture of the (K, p) centres is nearest to zero."""
    scaled = centres.T / (np.abs(centres).max() or 1)
    target = np.append(np.zeros(len(scaled)), 1)
    weights = nnls(np.vstack([scaled, np.ones(len(centres))]), target)[0]
    return weights / weights.sum()


def _leverages(centres: Floats) -> Floats:
    """How much of each feature's misfit the shares could hide."""
    _, values, axes = np.linalg.svd(centres - centres[0], full_matrices=False)
    return np.square(axes[values > 1e-9 * values[0]]).sum(axis=0).clip(max=0.99)
