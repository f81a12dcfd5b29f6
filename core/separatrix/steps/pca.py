"""Principal components of the total covariance, as in Fisherfaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.covariance.singularity import screen_each
from separatrix.data.arrays import Floats
from separatrix.data.dataset import numbered
from separatrix.data.moments import Moments
from separatrix.data.reader import Reader, State
from separatrix.data.sample import Sample
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, Settings, Step, StepSpec

COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 60)
"""Of components, which `cv` tries."""


@dataclass(frozen=True)
class PrincipalComponents(StepSpec):
    count: int
    most: int
    """Of the counts that are tried, which share one decomposition."""
    option = "pca_components"

    @classmethod
    def grid(cls, options: TrainingOptions) -> list[Self]:
        counts = counts_for(options.pca_components)
        return [cls(count, max(counts)) for count in counts]

    def describe(self) -> Settings:
        return {"pca_components": self.count}

    def fit(self, sample: Sample) -> Prepared:
        moments = sample.moments
        if (key := (PrincipalComponents, self.most)) not in sample.derived:
            screen_each(moments)  # Refuses a table with no variation.
            sample.derived[key] = moments.scatter.spectrum(moments.between_rows, self.most)
        values, axes = sample.derived[key]
        return Prepared.by(Projection.of(moments, values, axes, self.count), sample)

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
        return cls.of(moments, *moments.scatter.spectrum(moments.between_rows, count), count)

    @classmethod
    def of(cls, moments: Moments, values: Floats, axes: Floats, count: int) -> Self:
        count = min(count, int(np.count_nonzero(values > 1e-15 * values[0])))
        kept, axes = values[:count], axes[:count]
        axes = axes * np.sign(axes[np.arange(count), np.abs(axes).argmax(axis=1)])[:, None]
        noise = (values.sum() - kept.sum()) / max(1, axes.shape[1] - count)
        return cls(moments.origin + moments.centre, axes, max(noise, 1e-6 * kept[-1]) / kept)

    @property
    def settings(self) -> Settings:
        return {"pca_components": len(self.axes)}

    def state(self) -> State:
        return {"kind": "pca"} | vars(self)

    def apply(self, x: Floats) -> Floats:
        return expected_scores(x - self.centre, self.axes, self.axes, self.noise_ratios)

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        return numbered("PC", len(self.axes))


def counts_for(asked: int | str | None) -> Sequence[int]:
    return [asked] if isinstance(asked, int) else COUNTS if asked else []


def expected_scores(centred: Floats, axes: Floats, loadings: Floats, ratios: Floats) -> Floats:
    """Scores (n, q), with gaps at their expectation if rows are scores x `loadings` + noise."""
    missing = np.isnan(centred)
    scores = np.where(missing, 0, centred) @ axes.T
    for i in np.flatnonzero(missing.any(axis=1)):
        seen, lost = loadings[:, ~missing[i]], loadings[:, missing[i]]
        latent = np.linalg.solve(seen @ seen.T + np.diag(ratios), seen @ centred[i, ~missing[i]])
        scores[i] += axes[:, missing[i]] @ (latent @ lost)
    return scores
