"""Principal components of the total covariance, as in Fisherfaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats
from separatrix.data.dataset import numbered
from separatrix.data.moments import Moments
from separatrix.data.scatter import DenseScatter
from separatrix.gaussian.singularity import screen_each
from separatrix.steps.base import Step


@dataclass(frozen=True, eq=False)
class Projection(Step):
    centre: Floats
    axes: Floats
    """(q, p), orthonormal."""
    noise_ratios: Floats
    """(q,): the variance per feature that the axes leave out, over each axis's own."""
    imputes = True

    @classmethod
    def learn(cls, moments: Moments, count: int) -> Self:
        screen_each(moments)  # Refuses a table with no variation.
        between = moments.between_rows
        if isinstance(moments.scatter, DenseScatter):
            values, vectors = np.linalg.eigh(moments.scatter.pooled + between.T @ between)
            rows = None
        else:
            rows = np.vstack([moments.scatter.rows, between])
            values, vectors = np.linalg.eigh(rows @ rows.T)
        count = min(count, int(np.count_nonzero(values > 1e-15 * values[-1])))
        kept, axes = values[::-1][:count], vectors.T[::-1][:count]
        if rows is not None:
            axes = axes @ rows / np.sqrt(kept)[:, None]
        axes = axes * np.sign(axes[np.arange(count), np.abs(axes).argmax(axis=1)])[:, None]
        noise = (values.sum() - kept.sum()) / max(1, axes.shape[1] - count)
        return cls(moments.origin + moments.centre, axes, max(noise, 1e-6 * kept[-1]) / kept)

    def apply(self, x: Floats) -> Floats:
        centred, missing = x - self.centre, np.isnan(x)
        centred[missing] = 0
        scores = centred @ self.axes.T
        for i in np.flatnonzero(missing.any(axis=1)):
            # The gaps take their expectation under probabilistic PCA.
            lost = self.axes[:, missing[i]] @ self.axes[:, missing[i]].T
            scores[i] += lost @ np.linalg.solve(np.diag(1 + self.noise_ratios) - lost, scores[i])
        return scores

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        return numbered("PC", len(self.axes))
