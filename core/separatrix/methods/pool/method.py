"""A pool's log-likelihoods are a weighted sum of its members' calibrated log ratios."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self, cast

import numpy as np

from separatrix import results
from separatrix.data.arrays import Floats, Ints, Rows, dense
from separatrix.data.moments import Moments
from separatrix.data.reader import Reader, State
from separatrix.data.sample import Sample
from separatrix.methods.kernel_ridge.method import KernelHead
from separatrix.methods.pool.calibration import Calibration
from separatrix.methods.pool.members import MEMBERS
from separatrix.methods.pool.one_row import OneRow
from separatrix.methods.pool.replicates import Novelty
from separatrix.options import TrainingOptions
from separatrix.protocols import Contributes, Head, IntegratesGaps, Method, Settings, Updates

MOST_MEMBERS = 8


class Member(Head, IntegratesGaps, Updates, Protocol):
    def secants(self, x: Floats, origin: Floats) -> Floats:
        """Slopes (n, K, p) whose product with x - origin is the change in the log-likelihoods."""


@dataclass(frozen=True, eq=False)
class Pool(Method):
    members: tuple[Method, ...]
    calibration: Calibration
    weights: Floats
    """(M,)"""
    novel_weights: Floats | None = None
    """For rows unlike any training row, where those came in replicates."""
    usually_known: float = 1.0
    """The share of cells that had values in the rows on which it was calibrated."""

    @classmethod
    def grid(cls, options: TrainingOptions, sample: Sample) -> Sequence[Self]:
        """None can be listed beforehand: `choose_pool` makes one from held-out scores."""
        return []

    def describe(self) -> Settings:
        return {"method": "pool"}

    def fit(self, sample: Sample) -> PoolHead:
        heads = [cast(Member, member.fit(sample)) for member in self.members]
        novel, moments = None, sample.observed.moments
        if self.novel_weights is not None:
            novel = self.novel_weights, Novelty.learn(sample.observed.rows, sample.scheme.seed)
        return PoolHead(
            heads, self.calibration, self.weights, novel, _mean(moments), self.usually_known
        )

    def without_idle_members(self) -> Self:
        novel = self.novel_weights
        kept = np.flatnonzero(self.weights if novel is None else self.weights + novel)
        members, calibration = tuple(self.members[m] for m in kept), self.calibration.take(kept)
        weights = self.weights[kept], None if novel is None else novel[kept]
        return type(self)(members, calibration, *weights, self.usually_known)

    def for_fold(self, sample: Sample) -> Self | None:
        members = tuple(filter(None, (member.for_fold(sample) for member in self.members)))
        same_classes = len(sample.moments.present) == len(self.calibration.shares)
        is_whole = same_classes and len(members) == len(self.members)
        return replace(self, members=members) if is_whole else None

    @classmethod
    def restore(cls, state: Reader, moments: Moments) -> PoolHead:
        if not 1 <= len(members := state.children("members")) <= MOST_MEMBERS:
            raise state.fault("members", f"a list of 1 to {MOST_MEMBERS}")
        heads = [
            cast(Member, MEMBERS[m.text("kind", *MEMBERS)].restore(m, moments)) for m in members
        ]
        if (order := [isinstance(head, KernelHead) for head in heads]) != sorted(order):
            raise state.fault("members", "in an order with kernels last")
        calibration = Calibration.restore(state, len(heads), len(moments.counts))
        weights, novel = state.array("weights", len(heads)), None
        if weights.min() < 0 or not weights.any():
            raise state.fault("weights", "0 or more, and not all 0")
        if "novelty" in state:
            novelty = Novelty.restore(state.child("novelty"), len(moments.origin))
            novel = state.array("novel_weights", len(heads)), novelty
        known = state.number("usually_known", 1e-9, 1) if "usually_known" in state else 1
        return PoolHead(heads, calibration, weights, novel, _mean(moments), known)


@dataclass(frozen=True, eq=False)
class PoolHead(Head, IntegratesGaps, Contributes, Updates):
    members: list[Member]
    calibration: Calibration
    weights: Floats
    novel: tuple[Floats, Novelty] | None
    """The weights that a row moves toward, by its novelty."""
    mean: Floats
    """Of the training rows. Contributions are measured from here."""
    usually_known: float

    def log_likelihoods(self, x: Rows) -> Floats:
        if x.shape[0] == 1:
            return self._one_row.log_ratios(dense(x)).dot(self._weights_of(x))
        return self._pooled(self._scores(x), x)

    @cached_property
    def _one_row(self) -> OneRow:
        return OneRow(self.members, self.calibration)

    def marginal_likelihoods(self, x: Floats) -> Floats:
        """A kernel can only guess at gaps, so the pool fades with more of them than usual."""
        pooled = self._pooled(np.array([one.marginal_likelihoods(x) for one in self.members]), x)
        known = [one.space.known_share(x) for one in self.members if isinstance(one, KernelHead)]
        return (
            pooled * (np.mean(known, axis=0) / self.usually_known).clip(0, 1) if known else pooled
        )

    def terms(self, x: Floats) -> tuple[Floats, Floats]:
        """Exact secants are chained from the features to the sum. A gap contributes nothing."""
        x = np.where(np.isnan(x), self.mean, x)
        links = self.calibration.secants(self._scores(x), self._scores(self.mean[None]))
        links *= self._weights_of(x)[:, :, None, None]
        pairs = zip(links, self.members, strict=True)
        slopes = np.sum([link @ member.secants(x, self.mean) for link, member in pairs], axis=0)
        return (x - self.mean)[:, None], slopes

    def updated(self, added: Sample, positions: Ints, moments: Moments) -> PoolHead:
        members = [cast(Member, one.updated(added, positions, moments)) for one in self.members]
        calibration = self.calibration.widened(positions, moments.shares)
        return replace(self, members=members, calibration=calibration, mean=_mean(moments))

    @property
    def width(self) -> int:
        return max(member.width for member in self.members)

    @property
    def work(self) -> int:
        own = sum(one.work or one.width * len(self.mean) for one in self.members)
        return own + (self.novel[1].space.landmarks.size if self.novel else 0)

    @property
    def holds_rows(self) -> bool:
        return bool(self.novel) or any(member.holds_rows for member in self.members)

    @property
    def settings(self) -> Settings:
        return {"method": "pool", "calibration": "auto"}

    @property
    def shares(self) -> list[results.Member]:
        weights = self.weights + self.novel[0] if self.novel else self.weights
        pairs = zip(self.members, (weights / weights.sum()).tolist(), strict=True)
        members = [
            results.Member(method=one.settings["method"], weight=share) for one, share in pairs
        ]
        return sorted(members, key=lambda member: -member["weight"])

    def state(self) -> State:
        state: State = {"kind": "pool", "members": [member.state() for member in self.members]}
        state |= vars(self.calibration) | {
            "weights": self.weights,
            "usually_known": self.usually_known,
        }
        if self.novel:
            state |= {"novel_weights": self.novel[0], "novelty": self.novel[1].state()}
        return state

    def _scores(self, x: Rows) -> Floats:
        return np.array([member.log_likelihoods(x) for member in self.members])

    def _pooled(self, scores: Floats, x: Rows) -> Floats:
        return np.add.reduce(self._weights_of(x)[:, None] * self.calibration.log_ratios(scores))

    def _weights_of(self, x: Rows) -> Floats:
        """(M, 1), or (M, n) where they depend on the row."""
        if self.novel is None:
            return self.weights[:, None]
        weights, novelty = self.novel
        return self.weights[:, None] + np.outer(weights - self.weights, novelty(dense(x)))


def _mean(moments: Moments) -> Floats:
    return moments.origin + moments.centre
