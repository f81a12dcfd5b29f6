"""A quick look at whether LDA's own model holds, which decides how much is asked of a rival."""

import numpy as np
lazy from scipy.special import chdtrc

from separatrix.data.arrays import dense
from separatrix.data.dataset import Dataset

LEVEL = 0.001
FEWEST_VALUES = 6
"""A feature with fewer is a code or a count, whatever its moments."""
MOST_ROWS, MOST_FEATURES = 2_000, 500


@np.errstate(divide="ignore", invalid="ignore")
def looks_gaussian(rows: Dataset) -> bool:
    """Whether each feature is normal within classes (Jarque and Bera), and has one variance in
    them all (Bartlett), with Bonferroni's allowance for the number of features."""
    rows = rows.sample(MOST_ROWS, seed=0)
    x = dense(rows.x[:, :: 1 + len(rows.features) // MOST_FEATURES])
    members = rows.codes == np.unique(rows.codes)[:, None]
    sizes = members.sum(axis=1, keepdims=True)
    x = x[:, np.ptp(x, axis=0) > 0]
    if (np.count_nonzero(np.diff(np.sort(x, axis=0), axis=0), axis=0) < FEWEST_VALUES - 1).any():
        return False
    residuals = x - members.T @ (members @ x / sizes)
    z = residuals / residuals.std(axis=0)
    squares = z * z
    skewness, kurtosis = (squares * z).mean(axis=0), (squares * squares).mean(axis=0) - 3
    shape = chdtrc(2, len(z) * (skewness**2 / 6 + kurtosis**2 / 24))

    several = sizes[:, 0] > 1
    df, scatters = sizes[several] - 1, members[several] @ squares
    ratios = scatters / df / (scatters.sum(axis=0) / df.sum())
    spread = chdtrc(max(len(df) - 1, 1), np.abs((df * np.log(ratios)).sum(axis=0)))
    return bool((np.minimum(shape, spread) > LEVEL / max(x.shape[1], 1)).all())
