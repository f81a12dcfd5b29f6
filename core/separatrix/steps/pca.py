"""Principal components of the total covariance, as in Fisherfaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.covariance.singularity import screen_each
from separatrix.data.accumulate import moments_of
from separatrix.data.arrays import Floats
from separatrix.data.dataset import numbered
from separatrix.data.moments import Moments
from separatrix.data.reader import Reader, State
from separatrix.data.sample import Sample
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, Step, StepSpec


@dataclass(frozen=True)
class PrincipalComponents(StepSpec):
    count: int
    option = "pca_components"

    @classmethod
    def grid(cls, options: TrainingOptions) -> list[Self]:
        return [cls(options.pca_components)] if options.pca_components else []

    def fit(self, sample: Sample) -> Prepared:
        return Prepared.by(Projection.learn(moments_of(sample.rows), self.count), sample)

    @classmethod
    def restore(cls, state: Reader, width: int) -> Step:
        axes = state.array("axes", None, width)
        ratios = state.array("noise_ratios", len(axes), positive=True)
        return Projection(state.array("centre", width), axes, ratios)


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
        values, axes = moments.scatter.spectrum(moments.between_rows, count)
        count = min(count, int(np.count_nonzero(values > 1e-15 * values[0])))
        kept, axes = values[:count], axes[:count]
        axes = axes * np.sign(axes[np.arange(count), np.abs(axes).argmax(axis=1)])[:, None]
        noise = (values.sum() - kept.sum()) / max(1, axes.shape[1] - count)
        return cls(moments.origin + moments.centre, axes, max(noise, 1e-6 * kept[-1]) / kept)

    def state(self) -> State:
        return {"kind": "pca"} | vars(self)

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
