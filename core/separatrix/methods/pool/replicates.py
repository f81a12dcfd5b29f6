"""Repeat measurements that nobody declared, such as several recordings of each speaker.

Shuffled folds then judge every row beside its own replicates, which says nothing of a new subject.
Replicates are usually neighbours in the file, so folds of consecutive rows show the difference.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats, Ints, dense, grouped
from separatrix.data.dataset import Dataset
from separatrix.data.folds import Deal, Folds, deal
from separatrix.data.reader import Reader, State
from separatrix.errors import Notice
from separatrix.methods.kernel_ridge.method import landmark_budget
from separatrix.methods.kernel_ridge.space import Scaling, Space, squared_distances
from separatrix.tuning.scoring import INNER_FOLDS

FARTHER = 1.25
"""How much farther a row's nearest neighbour must be once the rows around it are held out."""
LEAST_ROWS = 40
FAMILIAR, NOVEL = 0.75, 0.99
"""Quantiles of the training rows' distances to their neighbours."""

REPLICATES = Notice(
    "replicates",
    "Neighbouring rows look like repeat measurements of the same subjects. Shuffled folds would "
    "flatter the model, so the default validation holds out runs of consecutive rows, and "
    "describes new subjects. If a column names the subject, give it as groups.",
)


def consecutive_folds(folds: Folds) -> Folds | None:
    """The same rows dealt into runs, if they show replicates."""
    rows, seed = folds.rows, folds.scheme.seed
    if folds.deal.streamed or len(rows) < LEAST_ROWS:
        return None
    some = _with_gaps_filled(rows.sample(landmark_budget(len(rows.features)), seed))
    distances = squared_distances(Scaling.standard(some.x)(some.x))
    shuffled, apart = _nearest(distances, _shuffled(some, seed)), _nearest(distances, _runs(some))
    if not np.log(apart / shuffled).mean() > np.log(FARTHER) or _is_sorted(some):
        return None
    part = _runs(rows)
    return Folds(
        Deal(rows, part, folds.scheme._replace(parts=INNER_FOLDS)), tuple(np.unique(part).tolist())
    )


@dataclass(frozen=True, eq=False)
class Novelty:
    """0 for a row as near to a training row as replicates are; 1 for one clearly farther."""

    space: Space
    familiar: float
    novel: float

    @classmethod
    def learn(cls, rows: Dataset, seed: int) -> Self:
        rows = rows.sample(landmark_budget(len(rows.features)), seed)
        scaling = Scaling.standard(x := dense(rows.x))
        nearest = _nearest(squared_distances(scaled := scaling(x)), _shuffled(rows, seed))
        familiar, novel = np.quantile(nearest, [FAMILIAR, NOVEL], method="lower").tolist()
        return cls(Space(scaling, scaled, power=2), familiar, max(novel, FARTHER * familiar))

    def __call__(self, x: Floats) -> Floats:
        squares = (
            self.space.distances(np.nan_to_num(self.space.scaling(x))).min(axis=1).clip(min=1e-18)
        )
        return np.interp(np.log(squares) / 2, np.log([self.familiar, self.novel]), [0, 1])

    def state(self) -> State:
        return self.space.state() | {"familiar": self.familiar, "novel": self.novel}

    @classmethod
    def restore(cls, state: Reader, width: int) -> Self:
        familiar = state.number("familiar", 1e-100)
        return cls(Space.restore(state, width), familiar, state.number("novel", familiar))


def _shuffled(rows: Dataset, seed: int) -> Ints:
    return deal(rows, INNER_FOLDS, np.random.default_rng(seed))


def _runs(rows: Dataset) -> Ints:
    """Each class's rows in five runs. A group goes where its first row does."""
    part = np.empty(len(rows), np.intp)
    for own in grouped(rows.codes, len(rows.classes)):
        part[own] = np.arange(len(own)) * INNER_FOLDS // max(len(own), 1)
    if rows.groups is None:
        return part
    _, first, group = np.unique(rows.groups, return_index=True, return_inverse=True)
    return part[first][group]


def _nearest(squares: Floats, part: Ints) -> Floats:
    """Each row's distance to the nearest in another part. Ties in discrete data count little."""
    nearest = np.sqrt(np.min(squares, axis=1, where=part[:, None] != part, initial=squares.max()))
    return nearest + 0.01 * np.sqrt(squares.mean()) + 1e-9


def _is_sorted(rows: Dataset) -> bool:
    """Rows that are sorted by a measurement resemble their neighbours without being replicates."""
    own = rows.x[rows.codes == np.bincount(rows.codes).argmax()]
    rises, falls = ((sign * np.diff(own, axis=0) > 0).mean(axis=0) for sign in (1, -1))
    return bool(((np.minimum(rises, falls) == 0) & (rises + falls > 0.5)).any())


def _with_gaps_filled(rows: Dataset) -> Dataset:
    x = dense(rows.x)
    known = ~np.isnan(x)
    means = np.sum(x, axis=0, where=known) / known.sum(axis=0).clip(min=1)
    return replace(rows, x=np.where(known, x, means))
