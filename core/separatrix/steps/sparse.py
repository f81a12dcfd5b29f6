"""A short signature: the features that a group lasso of the class indicators keeps.

This is sparse optimal scoring, with a ridge so that correlated features can share the load.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats, Ints, dense, squared_norms
from separatrix.data.dataset import Dataset
from separatrix.data.sample import Sample
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, Settings, StepSpec
from separatrix.steps.stepwise import Selection

RIDGE = 0.5
SCREENED = 500
"""The least number of features, best on their own, among which the signature is sought."""
DESCENT = 0.85
"""From each penalty to the next."""


@dataclass(frozen=True)
class SparseSignature(StepSpec):
    size: int
    most: int
    """Of the sizes that are tried, which share one path."""
    option = "select=sparse"

    @classmethod
    def grid(cls, options: TrainingOptions) -> list[Self]:
        if options.select != "sparse" or not (most := options.max_features):
            return []
        sizes = {max(1, round(most * share)) for share in (0.05, 0.1, 0.2, 0.4, 0.7, 1)}
        return [cls(size, most) for size in sorted(sizes)]

    def describe(self) -> Settings:
        return {"features": self.size}

    def fit(self, sample: Sample) -> Prepared:
        if (key := (SparseSignature, self.most)) not in sample.derived:
            sample.derived[key] = lasso_path(sample.rows, self.most)
        path = sample.derived[key]
        kept = next((active for active in path if len(active) >= self.size), path[-1])
        return Prepared.by(Selection(np.sort(kept[: self.size]), []), sample)


def lasso_path(data: Dataset, most: int) -> list[Ints]:
    """The features in use, the strongest first, at each falling penalty until there are `most`."""
    z, targets = standardised(data)
    pulls = z.T @ targets
    screened = np.argsort(-squared_norms(pulls), kind="stable")[: max(SCREENED, 4 * most)]
    z, pulls = z[:, screened], pulls[screened]
    if len(z) > z.shape[1]:  # Only the cross-products matter.
        z = np.linalg.qr(z, mode="r")
    curvature = np.linalg.eigvalsh(z @ z.T)[-1] + RIDGE
    coefficients, path = np.zeros_like(pulls), list[Ints]([screened[:1]])
    for penalty in np.linalg.norm(pulls[0]) * DESCENT ** np.arange(1, 30):
        coefficients = group_lasso(z, pulls, penalty, coefficients, curvature)
        sizes = squared_norms(coefficients)
        if in_use := np.count_nonzero(sizes):
            path.append(screened[np.argsort(-sizes, kind="stable")[:in_use]])
        if in_use >= min(most, len(screened)):
            break
    return path


def standardised(data: Dataset) -> tuple[Floats, Floats]:
    """Centred features of unit length, and centred indicators over the roots of class sizes."""
    weights, counts = data.frequencies, data.counts
    roots, shifted = np.sqrt(weights)[:, None], dense(data.x) - dense(data.x[:1])
    z = roots * (shifted - weights @ shifted / weights.sum())
    lengths = np.linalg.norm(z, axis=0)
    indicators = np.eye(len(counts))[data.codes] - counts / counts.sum()
    sizes = np.sqrt(np.where(counts > 0, counts, 1))
    return z / np.where(lengths > 0, lengths, 1), roots * indicators / sizes


def group_lasso(
    z: Floats, pulls: Floats, penalty: float, start: Floats, curvature: float
) -> Floats:
    """Minimise |Y - Z B|^2 / 2 + RIDGE |B|^2 / 2 + penalty * sum of |row of B|, given Z'Y, by
    Nesterov's proximal gradient."""
    momentum = (curvature**0.5 - RIDGE**0.5) / (curvature**0.5 + RIDGE**0.5)
    coefficients = ahead = start
    for _ in range(500):
        aim = ahead - (z.T @ (z @ ahead) + RIDGE * ahead - pulls) / curvature
        lengths = np.sqrt(squared_norms(aim))[:, None].clip(min=1e-300)
        move = aim * (1 - penalty / curvature / lengths).clip(min=0) - coefficients
        coefficients = coefficients + move
        ahead = coefficients + momentum * move
        if np.abs(move).max() <= 1e-4 * np.abs(coefficients).max():
            break
    return coefficients
