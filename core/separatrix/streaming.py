"""A mergeable summary of any number of rows: moments by fold, and a bounded random sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.data.accumulate import moments_by_part
from separatrix.data.arrays import Floats, Ints
from separatrix.data.dataset import Dataset, lowest_keys, reweighted
from separatrix.data.labels import in_class_order
from separatrix.data.moments import Moments, class_scatter_is_affordable, merge
from separatrix.errors import SeparatrixError, listed
from separatrix.fitting.folds import Folds, part_count
from separatrix.plan import Plan
from separatrix.steps.impute import without_gaps
from separatrix.steps.prepare import refuse_unusable

SAMPLE_CELLS = 2**20
LEAST_SAMPLE_ROWS = 2_000


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    """Its size does not depend on how many rows it covers, and merging is associative."""

    moments: tuple[Moments, ...]
    """One for each part of the folds."""
    sample: Dataset
    part: Ints
    keys: Floats
    """Every row drew a random key; the sample holds the lowest of each class."""
    dropped: int
    """Rows left out for missing values."""
    by_class: bool
    """Whether the method needs a scatter for each class, whatever that costs."""

    @classmethod
    def of(cls, data: Dataset, plan: Plan, place: Sequence[int]) -> Self:
        """Summarise one batch. `place` tells it from every other batch, and seeds its draws."""
        rng, count = np.random.default_rng([plan.options.seed, *place]), part_count(plan)
        # One draw gives both the part and the key. A group's value decides its part anywhere.
        draws = rng.random(len(data)) * count
        part = draws.astype(np.intp)
        keys = draws - part
        if data.groups is not None:
            part = (data.groups % count).astype(np.intp)
        moments = moments_by_part(data, part, count, plan.needs_class_scatter)
        dropped = 0
        if not all(one.is_finite for one in moments):
            refuse_unusable(data)
            complete = np.flatnonzero(~np.isnan(data.x).any(axis=1))
            if plan.options.missing == "error":
                without_gaps(data, "error", 0)
            if plan.options.missing != "drop":
                row = listed(np.delete(data.numbers, complete).tolist(), most=1)
                raise needs_rows(
                    [f"missing={plan.options.missing} (row {row} has a gap)"], "missing=drop"
                )
            dropped, data = len(data) - len(complete), data.take(complete)
            part, keys = part[complete], keys[complete]
            moments = (
                moments_by_part(data, part, count, plan.needs_class_scatter) if len(data) else []
            )
        return cls(tuple(moments), data, part, keys, dropped, plan.needs_class_scatter)

    def merge(self, other: Self) -> Self:
        """Both together. Their classes may differ; their features must not."""
        if not self.moments or not other.moments:
            return replace(self if self.moments else other, dropped=self.dropped + other.dropped)
        classes = in_class_order({*self.sample.classes, *other.sample.classes})
        ours, theirs = self.relabelled(classes), other.relabelled(classes)
        moments = tuple(merge(pair) for pair in zip(ours.moments, theirs.moments, strict=True))
        part, keys = np.append(ours.part, theirs.part), np.append(ours.keys, theirs.keys)
        codes = np.append(ours.sample.codes, theirs.sample.codes)
        kept = lowest_keys(codes, keys, _sample_rows(ours.sample))
        split = kept.searchsorted(len(ours.keys))
        pair = ours.sample.take(kept[:split]), theirs.sample.take(kept[split:] - len(ours.keys))
        sample = Dataset.joined(pair)
        dropped = self.dropped + other.dropped
        return type(self)(moments, sample, part[kept], keys[kept], dropped, self.by_class)

    def relabelled(self, classes: Sequence[str]) -> Self:
        """The same, coded against a list that holds at least the present classes."""
        if tuple(classes) == self.sample.classes:
            return self
        position = {name: k for k, name in enumerate(classes)}
        positions = np.array([position[name] for name in self.sample.classes])
        moments = self.moments
        if not (self.by_class or class_scatter_is_affordable(len(classes), self.sample.x.shape[1])):
            moments = tuple(replace(one, scatter=one.scatter.dense(False)) for one in moments)
        moments = tuple(one.recoded(positions, len(classes)) for one in moments)
        return replace(self, moments=moments, sample=self.sample.with_classes(classes))

    def folds(self) -> Folds:
        """What `train` takes in place of the rows."""
        if not self.moments:
            raise SeparatrixError("empty_table", "Every row has a missing value, so none is left.")
        sample, totals = self.sample, np.sum([one.counts for one in self.moments], axis=0)
        weights = reweighted(sample.codes, sample.frequencies, totals)
        parts = tuple(part for part, one in enumerate(self.moments) if one.total)
        return Folds(
            replace(sample, weights=weights, is_sample=True), self.part, parts, self.moments
        )


def needs_rows(options: Sequence[str], instead: str = "") -> SeparatrixError:
    cure = f"Use {instead}" if instead else "Leave it out"
    return SeparatrixError(
        "needs_all_rows",
        f"{', '.join(options)} needs every row in memory, and these are too many. "
        f"{cure}, or train on a sample.",
    )


def _sample_rows(data: Dataset) -> int:
    return max(LEAST_SAMPLE_ROWS, SAMPLE_CELLS // len(data.features))
