"""Partial least squares: the directions whose scores covary most with the class indicators."""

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
from separatrix.steps.pca import counts_for, expected_scores


@dataclass(frozen=True)
class PartialLeastSquares(StepSpec):
    count: int
    most: int
    """Of the counts that are tried, which share one decomposition."""
    option = "method=pls"

    @classmethod
    def grid(cls, options: TrainingOptions) -> list[Self]:
        counts = counts_for(options.pls_components)
        return [cls(count, max(counts)) for count in counts]

    def describe(self) -> Settings:
        return {"method": "pls", "pls_components": self.count}

    def fit(self, sample: Sample) -> Prepared:
        if (key := (PartialLeastSquares, self.most)) not in sample.derived:
            sample.derived[key] = decomposition(sample.moments, self.most)
        axes, loadings, explained = (part[: self.count] for part in sample.derived[key])
        moments = sample.moments
        total = moments.scatter.diagonal().sum() + np.square(moments.between_rows).sum()
        noise = (total - explained @ np.vecdot(loadings, loadings)) / axes.shape[1]
        ratios = np.maximum(noise / explained, 1e-6)
        step = LatentScores(moments.origin + moments.centre, axes, loadings, ratios)
        return Prepared.by(step, sample)

    @classmethod
    def restore(cls, state: Reader, width: int) -> Step:
        return LatentScores(
            state.array("centre", width),
            axes := state.array("axes", None, width),
            state.array("loadings", *axes.shape),
            state.array("noise_ratios", len(axes), positive=True),
        )


def decomposition(moments: Moments, most: int) -> tuple[Floats, Floats, Floats]:
    """Rotations and loadings (q, p), and the scores' sums of squares (q,), from moments alone.

    This is Dayal and MacGregor's kernel algorithm, which equals NIPALS.
    """
    screen_each(moments)  # Refuses a table with no variation.
    between = moments.between_rows
    cross = between.T * np.sqrt(moments.counts)  # X'Y
    axes, loadings = np.zeros((2, 0, len(cross)))
    explained, least = list[float](), 1e-10 * np.linalg.norm(cross)
    while len(axes) < most and (not explained or np.linalg.norm(cross) > least):
        weights = np.linalg.svd(cross, full_matrices=False).U[:, 0]
        weights *= np.sign(weights[np.abs(weights).argmax()])
        axis = weights - (loadings @ weights) @ axes
        pull = moments.scatter.times(axis[:, None])[:, 0] + (between @ axis) @ between
        explained.append(axis @ pull)
        axes, loadings = np.vstack([axes, axis]), np.vstack([loadings, pull / explained[-1]])
        cross = cross - np.outer(loadings[-1], axis @ cross)
    return axes, loadings, np.array(explained)


@dataclass(frozen=True, eq=False)
class LatentScores(Step):
    centre: Floats
    axes: Floats
    """(q, p)"""
    loadings: Floats
    """(q, p): scores times these approximate the centred row."""
    noise_ratios: Floats
    """(q,): the variance per feature that is left over, over each score's own."""
    imputes = True

    @property
    def settings(self) -> Settings:
        return {"pls_components": len(self.axes)}

    def state(self) -> State:
        return {"kind": "pls"} | vars(self)

    def apply(self, x: Floats) -> Floats:
        return expected_scores(x - self.centre, self.axes, self.loadings, self.noise_ratios)

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        return numbered("PLS", len(self.axes))
