"""Log-likelihoods of labelled rows: enough to recompute any metric under any decision rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.data.dataset import Dataset, stratified_sample

KEPT_ROWS, KEPT_CELLS = 20_000, 400_000


@dataclass(frozen=True, eq=False)
class Scores:
    log_likelihoods: Floats
    """(K, m), already divided by the temperature."""
    codes: Ints
    weights: Floats
    is_sample: bool = False
    """Whether the weights stand for rows that were not scored, rather than for repeats."""

    @classmethod
    def of(cls, log_likelihoods: Floats, data: Dataset) -> Self:
        return cls(log_likelihoods, data.codes, data.frequencies, data.is_sample)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.log_likelihoods for part in parts], axis=1),
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.weights for part in parts]),
            any(part.is_sample for part in parts),
        )

    def take(self, rows: Ints, weights: Floats | None = None) -> Self:
        weights = self.weights[rows] if weights is None else weights
        return type(self)(self.log_likelihoods[:, rows], self.codes[rows], weights, self.is_sample)

    def judgeable(self) -> Self:
        """Without the rows whose class the model that scored them had never seen."""
        known = np.isfinite(self.log_likelihoods[self.codes, np.arange(len(self.codes))])
        return self if known.all() else self.take(known.nonzero()[0])

    def bounded(self, seed: int) -> Self:
        """Few enough to store, weighted so that each class keeps its total."""
        limit = kept_rows(len(self.log_likelihoods))
        if len(self.codes) <= limit:
            return self
        sample = self.take(*stratified_sample(self.codes, self.weights, limit, seed))
        return replace(sample, is_sample=True)


def kept_rows(class_count: int) -> int:
    return min(KEPT_ROWS, max(KEPT_CELLS // class_count, 400))
