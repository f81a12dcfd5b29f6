"""Rows dealt into parts, so that any parts can be held out and the rest fitted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.data.accumulate import moments_by_part, suits_matrices
from separatrix.data.arrays import Ints, grouped
from separatrix.data.dataset import Dataset, stratified_sample
from separatrix.data.moments import Moments, merge
from separatrix.errors import SeparatrixError
from separatrix.plan import Plan
from separatrix.steps.prepare import Prepared, prepare

MOMENT_CELLS = 2**27
"""Moments of every part are kept up to this size; past it each fold goes back to the rows."""


@dataclass(frozen=True, slots=True, eq=False)
class Folds:
    rows: Dataset
    """All rows; or, beside `moments`, a weighted sample of them."""
    part: Ints
    """The part of each row."""
    parts: tuple[int, ...]
    """Those still in play."""
    moments: tuple[Moments, ...] | None = None
    """Of each part. Merging these equals refitting when no step is learned from the rows."""

    @classmethod
    def of(cls, data: Dataset, plan: Plan) -> Self:
        count = part_count(plan)
        part = deal(data, count, np.random.default_rng(plan.options.seed))
        parts = tuple(np.bincount(part).nonzero()[0].tolist())
        cells = (
            count * len(data.features) ** 2 * (len(data.classes) if plan.needs_class_scatter else 1)
        )
        mergeable = not plan.steps and plan.shrinkage != "ledoit_wolf" and suits_matrices(data)
        if mergeable and cells <= MOMENT_CELLS:
            moments = moments_by_part(data, part, count, plan.needs_class_scatter)
            if all(one.is_finite for one in moments):
                return cls(data, part, parts, tuple(moments))
        return cls(data, part, parts)

    def splits(self, count: int) -> Iterator[tuple[Self, Self]]:
        """Up to `count` pairs of training and held-out parts; each part is held out once."""
        count = min(count, len(self.parts))
        for held in (self.parts[first::count] for first in range(count if count > 1 else 0)):
            rest = tuple(part for part in self.parts if part not in held)
            yield replace(self, parts=rest), replace(self, parts=held)

    def positions(self) -> Ints:
        in_play = np.zeros(max(int(self.part.max()), *self.parts) + 1, bool)
        in_play[list(self.parts)] = True
        return in_play[self.part].nonzero()[0]

    def data(self) -> Dataset:
        positions = self.positions()
        return self.rows if len(positions) == len(self.rows) else self.rows.take(positions)

    def thinned(self, limit: int, seed: int) -> Self:
        """About `limit` of the rows in play. Moments, if there are any, still cover every row."""
        positions = self.positions()
        if len(positions) <= limit:
            return self
        chosen, weights = stratified_sample(
            self.rows.codes[positions], self.rows.frequencies[positions], limit, seed
        )
        part = self.part[positions[chosen]]
        rows = replace(self.rows.take(positions[chosen]), weights=weights, is_sample=True)
        return replace(self, rows=rows, part=part)

    def prepare(self, plan: Plan, sharpness: float = 1.0) -> Prepared:
        if self.moments is None:
            return prepare(self.data(), plan, sharpness)
        moments = merge([self.moments[part] for part in self.parts]).centred()
        return Prepared(moments, moments)


def part_count(plan: Plan) -> int:
    """With very few folds each has two parts, so that its training rows can be split again."""
    return plan.folds * (2 if plan.folds < 4 else 1)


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
