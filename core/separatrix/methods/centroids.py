"""Nearest shrunken centroids (Tibshirani and others, 2002), for when few of many features count."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats, Ints, Rows, dense
from separatrix.data.moments import Moments
from separatrix.data.reader import Reader, State
from separatrix.data.sample import Sample
from separatrix.options import TrainingOptions
from separatrix.protocols import Head, Method, Settings


@dataclass(frozen=True)
class ShrunkenCentroids(Method):
    """Diagonal LDA, with each class mean moved toward the overall mean."""

    threshold: float
    """How far, in standard errors."""
    risk = 2

    @classmethod
    def grid(cls, options: TrainingOptions, sample: Sample) -> Sequence[Self]:
        return [cls(threshold) for threshold in (1.0, 2.0, 3.0, 4.0)]

    def describe(self) -> Settings:
        return {"method": "shrunken_centroids", "threshold": self.threshold}

    def fit(self, sample: Sample) -> CentroidHead:
        return CentroidHead(self.threshold, sample.observed.moments)

    @classmethod
    def restore(cls, state: Reader, moments: Moments) -> CentroidHead:
        return CentroidHead(state.number("threshold", 0), moments)


@dataclass(frozen=True, eq=False)
class CentroidHead(Head):
    threshold: float
    moments: Moments

    @cached_property
    def _shrunken(self) -> tuple[Floats, Floats]:
        """The centroids (K, p) about the overall mean, and the same over the variances."""
        moments = self.moments
        within = moments.scatter.diagonal()
        # A feature that varies only between the classes keeps a little variance.
        within = np.maximum(within, 1e-6 * np.square(moments.between_rows).sum(axis=0))
        variances = within / max(moments.within_df, 1)
        offsets = moments.means - moments.centre
        errors = np.sqrt(np.outer(1 / moments.counts - 1 / moments.total, variances))
        centroids = np.sign(offsets) * (np.abs(offsets) - self.threshold * errors).clip(min=0)
        return centroids, centroids / np.where(variances > 0, variances, np.inf)

    @property
    def settings(self) -> Settings:
        return {"method": "shrunken_centroids"}

    def log_likelihoods(self, x: Rows) -> Floats:
        """The features count as independent, so a gap is simply left out of the sum."""
        (centroids, slopes), moments = self._shrunken, self.moments
        centred = dense(x) - moments.origin - moments.centre
        known = ~np.isnan(centred)
        return slopes @ np.where(known, centred, 0).T - (slopes * centroids / 2) @ known.T

    marginal_likelihoods = log_likelihoods

    def secants(self, x: Floats, origin: Floats) -> Floats:
        return self._shrunken[1][None]

    def updated(self, added: Sample, positions: Ints, moments: Moments) -> CentroidHead:
        return CentroidHead(self.threshold, moments)

    def state(self) -> State:
        return {"kind": "centroids", "threshold": self.threshold}
