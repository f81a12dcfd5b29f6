"""Rows dealt into parts, so that any parts can be held out and the rest fitted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from separatrix.data.accumulate import moments_by_part, moments_of, suits_matrices
from separatrix.data.arrays import Ints, grouped
from separatrix.data.dataset import Dataset, stratified_sample
from separatrix.data.moments import Moments, merge
from separatrix.data.sample import Sample, Scheme
from separatrix.errors import SeparatrixError

MOMENT_CELLS = 2**27
"""Moments of every part are kept up to this size; past it each fold goes back to the rows."""


@dataclass(eq=False)
class Deal:
    rows: Dataset
    """All rows; or, beside `streamed` moments, a weighted sample of them."""
    part: Ints
    """The part of each row."""
    scheme: Scheme
    streamed: tuple[Moments, ...] | None = None

    @cached_property
    def moments(self) -> tuple[Moments, ...] | None:
        """Of each part, from one pass. Merging these equals going back to the rows."""
        rows, (count, _, by_class) = self.rows, self.scheme
        cells = count * len(rows.features) ** 2 * (len(rows.classes) if by_class else 1)
        if self.streamed or cells > MOMENT_CELLS or not suits_matrices(rows):
            return self.streamed
        moments = moments_by_part(rows, self.part, count, by_class)
        return tuple(moments) if all(one.is_finite for one in moments) else None


@dataclass(eq=False)
class Folds(Sample):
    """The sample made of some parts of a deal."""

    deal: Deal
    parts: tuple[int, ...]

    def __post_init__(self) -> None:
        self.scheme = self.deal.scheme

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """A sample that has been dealt keeps its parts."""
        if isinstance(sample, cls):
            return sample
        rows, scheme = sample.rows, sample.scheme
        part = deal(rows, scheme.parts, np.random.default_rng(scheme.seed))
        return cls(Deal(rows, part, scheme), tuple(np.bincount(part).nonzero()[0].tolist()))

    @property
    def features(self) -> tuple[str, ...]:
        return self.deal.rows.features

    @cached_property
    def rows(self) -> Dataset:
        rows, positions = self.deal.rows, self.positions()
        return rows if len(positions) == len(rows) else rows.take(positions)

    @cached_property
    def moments(self) -> Moments:
        if self.deal.moments is None:
            return moments_of(self.rows, self.scheme.by_class)
        return merge([self.deal.moments[part] for part in self.parts]).centred()

    def positions(self) -> Ints:
        in_play = np.zeros(max(int(self.deal.part.max()), *self.parts) + 1, bool)
        in_play[list(self.parts)] = True
        return in_play[self.deal.part].nonzero()[0]

    def splits(self, count: int, limit: int) -> Iterator[tuple[Self, Dataset]]:
        """Up to `count` pairs of a training sample and held-out rows, of about `limit` in all."""
        count, scored = min(count, len(self.parts)), self.thinned(limit)
        for held in (self.parts[first::count] for first in range(count if count > 1 else 0)):
            rest = tuple(part for part in self.parts if part not in held)
            if len(test := replace(scored, parts=held).rows):
                yield replace(self, parts=rest), test

    def thinned(self, limit: int) -> Self:
        """About `limit` of the rows, weighted to stand for them all, each in the part it had."""
        rows, positions = self.deal.rows, self.positions()
        if len(positions) <= limit:
            return self
        chosen, weights = stratified_sample(
            rows.codes[positions], rows.frequencies[positions], limit, self.scheme.seed
        )
        rows = replace(rows.take(positions[chosen]), weights=weights, is_sample=True)
        return replace(self, deal=Deal(rows, self.deal.part[positions[chosen]], self.scheme))


def deal(data: Dataset, count: int, rng: np.random.Generator) -> Ints:
    """Deal shuffled rows, or whole groups, into `count` parts, class by class."""
    codes, unit = data.codes, None
    if data.groups is not None:
        _, first, unit = np.unique(data.groups, return_index=True, return_inverse=True)
        if len(first) < 2:
            raise SeparatrixError(
                "too_few_groups",
                "All rows are in one group, so none can be held out. Check groups.",
            )
        # Groups are numbered by first appearance, so that their names cannot change the folds.
        codes, unit = codes[np.sort(first)], first.argsort().argsort()[unit]
    order = np.concatenate([rng.permutation(own) for own in grouped(codes, len(data.classes))])
    part = np.empty(len(order), np.intp)
    part[order] = np.arange(len(order)) % count
    return part if unit is None else part[unit]
