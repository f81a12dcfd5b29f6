"""A random sample, stratified by class, of rows that arrive in batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.data.dataset import Dataset, lowest_keys


class Draw(NamedTuple):
    """Rows, each with a random key and the part of the folds that it went to."""

    rows: Dataset
    keys: Floats
    part: Ints

    def take(self, rows: Ints) -> Draw:
        return Draw(self.rows.take(rows), self.keys[rows], self.part[rows])

    def below(self, ceilings: dict[str, float]) -> Draw:
        own = np.array([ceilings.get(name, 1.0) for name in self.rows.classes])
        return (
            self if own.min() == 1 else self.take(np.flatnonzero(self.keys <= own[self.rows.codes]))
        )


@dataclass(frozen=True, slots=True, eq=False)
class Reservoir:
    """Keeps the rows with the lowest keys of each class, in whatever order it is merged."""

    limit: int
    draws: tuple[Draw, ...]
    ceilings: dict[str, float]
    """A class's rows with a higher key have lost their place for good, and are not even copied."""

    def merge(self, other: Self, classes: Sequence[str]) -> Self:
        names = self.ceilings | other.ceilings
        ceilings = {n: min(self.ceilings.get(n, 1), other.ceilings.get(n, 1)) for n in names}
        draws = (*self.draws, *(draw.below(ceilings) for draw in other.draws))
        merged = type(self)(self.limit, draws, ceilings)
        # Trimming copies the sample, so it waits until there is much to trim.
        full = len(draws) > 200 or sum(len(draw.keys) for draw in draws) > 1.5 * self.limit
        return merged.trimmed(classes) if full else merged

    def trimmed(self, classes: Sequence[str]) -> Self:
        """At most `limit` rows, as one draw coded against `classes`."""
        draws = [draw.below(self.ceilings) for draw in self.draws]
        draws = [draw._replace(rows=draw.rows.with_classes(classes)) for draw in draws]
        codes = np.concatenate([draw.rows.codes for draw in draws])
        keys = np.concatenate([draw.keys for draw in draws])
        kept = lowest_keys(codes, keys, self.limit)
        highest = np.zeros(len(classes))
        np.maximum.at(highest, codes[kept], keys[kept])
        cut = np.unique(np.delete(codes, kept)).tolist()
        starts = np.cumsum([0, *(len(draw.keys) for draw in draws)])
        own = np.split(kept, kept.searchsorted(starts[1:-1]))
        draws = [d.take(rows - start) for d, rows, start in zip(draws, own, starts, strict=False)]
        whole = Draw(
            Dataset.joined([d.rows for d in draws]),
            keys[kept],
            np.concatenate([d.part for d in draws]),
        )
        ceilings = self.ceilings | {classes[k]: highest.item(k) for k in cut}
        return replace(self, draws=(whole,), ceilings=ceilings)
