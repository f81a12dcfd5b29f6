"""The shrinkage that Ledoit and Wolf (2004) derive from the rows, with no cross-validation."""

import numpy as np

from separatrix.data.arrays import Floats, dense, grouped, squared_norms
from separatrix.data.dataset import Dataset
from separatrix.data.moments import Moments


def ledoit_wolf(data: Dataset, moments: Moments, target: str, by_class: bool) -> float:
    """The intensity for the pooled covariance, or the weighted mean of those of the classes."""
    residuals = dense(data.x) - moments.origin - moments.means[data.codes]
    weights = data.frequencies
    if not by_class:
        return _intensity(residuals, weights, target)
    classes = [rows for rows in grouped(data.codes, len(data.classes)) if len(rows)]
    values = [_intensity(residuals[rows], weights[rows], target) for rows in classes]
    return float(np.average(values, weights=[weights[rows].sum() for rows in classes]))


def _intensity(residuals: Floats, weights: Floats, target: str) -> float:
    shares = weights / weights.sum()
    variances = shares @ residuals**2
    rows = residuals[:, variances > 0]
    if target == "diagonal":
        rows /= np.sqrt(variances[variances > 0])
    lengths = squared_norms(rows)
    rows *= np.sqrt(shares)[:, None]
    size = np.square(rows @ rows.T if len(rows) < rows.shape[1] else rows.T @ rows).sum()
    noise = (shares @ lengths**2 - size) / weights.sum()
    gap_to_target = size - (shares @ lengths) ** 2 / max(rows.shape[1], 1)
    return float(np.clip(noise / gap_to_target, 1e-6, 1)) if gap_to_target > 0 else 1.0
