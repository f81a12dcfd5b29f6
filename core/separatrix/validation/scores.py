"""Log-likelihoods of labelled rows: enough to recompute any metric under any decision rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
lazy from scipy.special import stdtrit

from separatrix.data.arrays import Floats, Ints, Mask
from separatrix.data.dataset import Dataset, kish_sizes, stratified_sample
from separatrix.decision.prevalence import Z95

KEPT_ROWS, KEPT_CELLS = 20_000, 400_000


@dataclass(frozen=True, eq=False)
class Scores:
    log_likelihoods: Floats
    """(K, m), already divided by the temperature."""
    codes: Ints
    weights: Floats
    is_sample: bool = False
    """Whether the weights stand for rows that were not scored, rather than for repeats."""
    is_relative: bool = False
    rows: Ints | None = None
    """What messages call each row; None in a version of format 1."""
    groups: Ints | None = None
    dependence: float = 1
    """The design effect of having been scored by models that share their training rows."""

    @classmethod
    def of(cls, log_likelihoods: Floats, data: Dataset) -> Self:
        kinds = data.is_sample, data.is_relative
        return cls(log_likelihoods, data.codes, data.frequencies, *kinds, data.numbers, data.groups)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts], axis=-1)
            for name in parts[0]._arrays
        }
        return replace(parts[0], **arrays, is_sample=any(part.is_sample for part in parts))

    @property
    def _arrays(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def take(self, rows: Ints, weights: Floats | None = None) -> Self:
        taken = replace(self, **{name: value[..., rows] for name, value in self._arrays.items()})
        return taken if weights is None else replace(taken, weights=weights)

    def effective_sizes(self, outcomes: Floats, counted: Mask) -> Floats:
        """How many independent rows (K,) would fix each class's mean outcome as well."""
        return self._sizes_after_grouping(outcomes, counted) / self.dependence

    def _sizes_after_grouping(self, outcomes: Floats, counted: Mask) -> Floats:
        """Groups lower them by their design effect, but not below their own effective number."""
        codes, weights, class_count = self.codes, self.weights * counted, len(self.log_likelihoods)
        totals = np.bincount(codes, weights, class_count)
        are_counts = not (self.is_sample or self.is_relative)
        sizes = totals if are_counts else kish_sizes(weights, codes, class_count)
        if self.groups is None:
            return sizes
        names, unit = np.unique(self.groups, return_inverse=True)
        means = np.bincount(codes, weights * outcomes, class_count) / totals.clip(min=1e-300)
        residuals = outcomes - means[codes]
        apart = (weights if are_counts else weights**2) @ residuals**2
        together = np.square(np.bincount(unit, weights * residuals)).sum()
        least, df = kish_sizes(weights, codes, class_count, self.groups), len(names) - class_count
        if not apart or df < 1:
            return least
        # Few groups give a rough design effect, which Korn and Graubard allow for by Student's t.
        effect = together / apart * len(names) / df * (stdtrit(df, 0.975) / Z95) ** 2
        return np.maximum(least, sizes / max(1, effect))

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
