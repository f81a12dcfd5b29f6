"""Stepwise selection by Wilks' lambda. A category's dummies enter and leave together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from separatrix.covariance.singularity import screen_each
from separatrix.data.accumulate import moments_of
from separatrix.data.arrays import Floats, Ints, Mask, grouped
from separatrix.data.moments import Moments
from separatrix.data.reader import Reader, State
from separatrix.data.sample import Sample
from separatrix.distributions import FTest, rao_f
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, Settings, Step, StepSpec
from separatrix.results import StepwiseMove

TOLERANCE = 1e-8


@dataclass(frozen=True)
class Stepwise(StepSpec):
    p_to_enter: float
    p_to_remove: float
    option = "select=stepwise"

    @classmethod
    def grid(cls, options: TrainingOptions) -> list[Self]:
        return [cls(options.p_to_enter or 0, options.p_to_remove or 0)] * (
            options.select == "stepwise"
        )

    def fit(self, sample: Sample) -> Prepared:
        """The best feature always enters, since a model needs one."""
        features, blocks = sample.rows.features, sample.rows.blocks
        search = _Search(
            moments_of(sample.rows), np.arange(len(features)) if blocks is None else blocks
        )
        moves: list[StepwiseMove] = []
        visited = set()
        while (state := search.inside.tobytes()) not in visited:
            visited.add(state)
            change = search.weakest()
            if change is None or change.test.p <= self.p_to_remove or search.inside.sum() == 1:
                change = search.strongest()
                if change is None or (moves and change.test.p >= self.p_to_enter):
                    break
            search.move(change)
            moves.append(
                {
                    "action": "enter" if search.inside[change.block] else "remove",
                    "feature": ", ".join(features[j] for j in search.members[change.block]),
                    "wilks": search.wilks,
                    "F_overall": search.overall.f,
                    "F": change.test.f,
                    "p": change.test.p,
                }
            )
            if change.partial_wilks < TOLERANCE:  # The classes are now perfectly separated.
                break
        return Prepared.by(Selection(np.flatnonzero(search.inside[search.blocks]), moves), sample)

    @classmethod
    def restore(cls, state: Reader, width: int) -> Step:
        moves: list[Any] = [
            {"action": line.text("action", "enter", "remove"), "feature": line.text("feature")}
            | {key: line.number(key) for key in ("wilks", "F_overall", "F", "p")}
            for line in state.children("moves")
        ]
        return Selection(state.positions("columns", width), moves)


@dataclass(frozen=True, eq=False)
class Selection(Step):
    columns: Ints
    moves: list[StepwiseMove]

    @property
    def tables(self) -> Settings:
        return {"stepwise": self.moves}

    def state(self) -> State:
        return {"kind": "select"} | vars(self)

    def needed(self, columns: Ints) -> Ints:
        return columns[self.columns]

    def apply(self, x: Floats) -> Floats:
        return x[:, self.columns]

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        return tuple(features[j] for j in self.columns)


class _Swept:
    """A symmetric matrix under the sweep operator, as rank-one updates that never form p x p."""

    def __init__(self, column: Callable[[int], Floats], diagonal: Floats) -> None:
        self._original, self.diagonal = column, diagonal.copy()
        self._updates, self._pivots = np.empty((16, len(diagonal))), np.empty(0)

    def column(self, j: int) -> Floats:
        updates = self._updates[: len(self._pivots)]
        column = self._original(j) - (updates[:, j] / self._pivots) @ updates
        column[j] = self.diagonal[j]
        return column

    def volume(self, columns: Ints) -> float:
        """A block's determinant: of its partial scatter outside the model, the inverse inside."""
        return abs(float(np.linalg.det([self.column(j)[columns] for j in columns])))

    def sweep(self, j: int, entering: bool) -> None:
        update, pivot = self.column(j), self.diagonal[j] or TOLERANCE**2
        update[j] += -1 if entering else 1
        if len(self._pivots) == len(self._updates):
            self._updates = np.vstack([self._updates, self._updates])
        self._updates[len(self._pivots)] = update
        self._pivots = np.append(self._pivots, pivot)
        self.diagonal -= update**2 / pivot
        self.diagonal[j] = -1 / pivot


class _Change(NamedTuple):
    block: int
    partial_wilks: float
    test: FTest


class _Search:
    def __init__(self, moments: Moments, blocks: Ints) -> None:
        between, scatter = moments.between_rows, moments.scatter
        totals = scatter.diagonal() + np.square(between).sum(axis=0)
        unit = np.where(screen_each(moments)[0].constant, np.inf, totals) ** -0.5
        self.within = _Swept(
            lambda j: scatter.column(j) * unit * unit[j], scatter.diagonal() * unit**2
        )
        self.total = _Swept(
            lambda j: (scatter.column(j) + between[:, j] @ between) * unit * unit[j],
            totals * unit**2,
        )
        self.blocks = np.unique(blocks, return_inverse=True)[1]
        self.members = grouped(self.blocks, int(self.blocks.max()) + 1)
        self.sizes = np.bincount(self.blocks)
        self.firsts = np.array([columns[0] for columns in self.members])
        self.inside = np.zeros(len(self.sizes), bool)
        self.wilks, self.df = 1.0, moments.within_df
        self.between_df = int(np.count_nonzero(moments.counts)) - 1
        # With more features than rows, selection could go on until it fitted the noise exactly.
        self.room = self.df if len(blocks) <= self.df else max(1, self.df // 2)

    @property
    def size(self) -> int:
        return int(self.sizes[self.inside].sum())

    @property
    def overall(self) -> FTest:
        return rao_f(self.wilks, self.size, self.between_df, self.df)

    def strongest(self) -> _Change | None:
        fits = ~self.inside & (self.size + self.sizes <= self.room)
        changes = self._changes(fits & (self.total.diagonal[self.firsts] > TOLERANCE), np.argmin)
        return min(changes, key=lambda c: (c.test.p, c.partial_wilks), default=None)

    def weakest(self) -> _Change | None:
        return max(self._changes(self.inside, np.argmax), key=lambda c: c.test.p, default=None)

    def _changes(self, among: Mask, pick: Callable[..., np.intp]) -> list[_Change]:
        """The test of each category among the blocks, and of the one plain feature to `pick`."""
        found = [
            (block, self.within.volume(self.members[block]), self.total.volume(self.members[block]))
            for block in np.flatnonzero(among & (self.sizes > 1))
        ]
        if len(plain := np.flatnonzero(among & (self.sizes == 1))):
            within, total = (abs(m.diagonal[self.firsts[plain]]) for m in (self.within, self.total))
            best = pick(np.minimum(within, total) / np.maximum(within, total))
            found.append((plain[best], within[best], total[best]))
        changes = []
        for block, within_volume, total_volume in found:
            if total_volume > TOLERANCE ** self.sizes[block]:
                volumes = within_volume, total_volume
                partial = float(max(min(volumes) / max(volumes), TOLERANCE**2))
                df = self.df - self.size + int(self.sizes[block] * self.inside[block])
                test = rao_f(partial, int(self.sizes[block]), self.between_df, df)
                changes.append(_Change(int(block), partial, test))
        return changes

    def move(self, change: _Change) -> None:
        entering = self.inside[change.block] = not self.inside[change.block]
        self.wilks *= change.partial_wilks if entering else 1 / change.partial_wilks
        for j in self.members[change.block]:
            self.within.sweep(j, entering)
            self.total.sweep(j, entering)
