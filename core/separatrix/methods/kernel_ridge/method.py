"""Ridge regression of the class indicators in a kernel's space: kernel Fisher by least squares.

Its scores are not yet likelihoods, so it serves only as a calibrated member of a pool.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats, Ints, Rows, blocks, dense, has_gaps, log_mean, widened
from separatrix.data.dataset import Dataset, lowest_keys
from separatrix.data.moments import Moments
from separatrix.data.reader import Reader, State
from separatrix.data.sample import Sample
from separatrix.methods.gaussian.heads import GaussianHead
from separatrix.methods.gaussian.method import rough_lda
from separatrix.methods.kernel_ridge.relevance import relevance
from separatrix.methods.kernel_ridge.ridge import solver
from separatrix.methods.kernel_ridge.space import Scaling, Space
from separatrix.options import TrainingOptions
from separatrix.protocols import Head, Method, Settings

LANDMARKS = 1_000
"""Up to this many rows the kernel is exact, and past it a sample of them spans the solution."""
LANDMARK_CELLS = 2**21
MOST_ROWS = 8_000
SCALING_ROWS = 600
BLOCK_ROWS = 48
"""Their similarities to the landmarks stay in cache from one operation to the next."""
NEW_CLASS_LANDMARKS = 50
EXPONENTIAL = 50
"""What one costs, in multiplications."""
LEAST_EXPONENT = -200.0
"""Below this a similarity is nothing, and denormal numbers would slow every product."""
POWERS = frozendict(laplacian=1, rbf=2)


@dataclass(frozen=True)
class KernelRidge(Method):
    """`laplacian` is exp(-L1 distance) on ranks; `rbf` is exp(-squared distance) on z-scores."""

    kernel: str
    rounds: int
    """Of weighing the features by their relevance."""
    relative_gamma: float
    """Over the mean distance between rows."""
    ridge: float
    most_rows: int = MOST_ROWS
    risk = 2

    @classmethod
    def grid(cls, options: TrainingOptions, sample: Sample) -> list[Self]:
        return [
            *(cls("laplacian", 1, 2, ridge) for ridge in (0.01, 0.1, 1, 10)),
            *(cls("rbf", 3, 1, ridge) for ridge in (0.001, 0.01, 0.1, 1)),
            *(cls("rbf", 0, gamma, ridge) for gamma in (0.25, 1) for ridge in (0.001, 0.03, 1)),
            *(cls("rbf", 0, 4, ridge) for ridge in (0.01, 0.3)),
        ]

    @property
    def name(self) -> str:
        return "weighted_rbf" if self.kernel == "rbf" and self.rounds else self.kernel

    def describe(self) -> Settings:
        return {"method": self.name, "relative_gamma": self.relative_gamma, "ridge": self.ridge}

    def fit(self, sample: Sample) -> KernelHead:
        return self._heads([self], sample)[0]

    @classmethod
    def score_grid(cls, grid: Sequence[Self], sample: Sample, x: Rows) -> tuple[Floats, Floats]:
        scores, x = [], dense(x)
        filled = rough_lda(sample.observed.moments).filled(x) if has_gaps(x) else x
        for _, group in groupby(grid, lambda one: one.name):
            heads = cls._heads(list(group), sample)
            distances = heads[0].space.distances(heads[0].space.scaling(filled))
            for gamma, alike in groupby(heads, lambda head: head.gamma):
                similarities = _similarities(distances, gamma).T
                scores += [head.dual.T @ similarities for head in alike]
        return np.array(scores), np.full(np.shape(scores), np.nan)

    @staticmethod
    def _heads(grid: Sequence[KernelRidge], sample: Sample) -> list[KernelHead]:
        """Settings that differ only in gamma and ridge share one space and its distances."""
        first, seed = grid[0], sample.scheme.seed
        rows = sample.observed.rows.sample(first.most_rows, seed)
        scaling = first._scaling(rows.sample(SCALING_ROWS, seed))
        scaled = np.vstack([scaling(dense(rows.x[span])) for span in blocks(len(rows), 1000)])
        chosen = _spread(rows.codes, landmark_budget(len(scaling.columns)), seed)
        space = Space(scaling, scaled[chosen], POWERS[first.kernel])
        distances, weights, counts = space.distances(scaled), rows.frequencies, rows.counts
        mean_distance, codes = distances.mean() or 1, rows.codes[chosen]
        stands_for = (counts / np.bincount(codes, weights[chosen]))[codes] * weights[chosen]
        heads = []
        for relative, alike in groupby(grid, lambda one: one.relative_gamma):
            gamma = relative / mean_distance
            out = distances if relative == grid[-1].relative_gamma else None  # Their last use.
            solve = solver(_similarities(distances, gamma, out), chosen, _targets(rows), weights)
            for ridge in (one.ridge * weights.mean() for one in alike):
                fixed = first.name, space, gamma, ridge, codes, stands_for, counts / counts.sum()
                heads.append(KernelHead(*fixed, solve(ridge), sample.observed.moments))
        return heads

    def _scaling(self, rows: Dataset) -> Scaling:
        x = dense(rows.x)
        scaling = Scaling.ranks(x) if self.kernel == "laplacian" else Scaling.standard(x)
        if not self.rounds or len(scaling.columns) < 2:
            return scaling
        targets = _targets(replace(rows, weights=None))
        return scaling.weighted(relevance(scaling(x), targets, self.rounds))

    @classmethod
    def restore(cls, state: Reader, moments: Moments) -> KernelHead:
        class_count, width = moments.means.shape
        space = Space.restore(state, width)
        count = len(space.landmarks)
        return KernelHead(
            state.text("name", "weighted_rbf", *POWERS),
            space,
            state.number("gamma", 0),
            state.number("ridge", 1e-100),
            state.codes("codes", class_count, count),
            state.array("weights", count, positive=True),
            state.array("shares", class_count, positive=True),
            state.array("dual", count, class_count),
            moments,
        )


@dataclass(frozen=True, eq=False)
class KernelHead(Head):
    name: str
    space: Space
    gamma: float
    ridge: float
    codes: Ints
    """(m,): the landmarks' classes."""
    weights: Floats
    """(m,): how many rows each landmark stands for."""
    shares: Floats
    """(K,): a score estimates the posterior under these priors, less the prior."""
    dual: Floats
    """(m, K)"""
    moments: Moments
    holds_rows = True

    @property
    def width(self) -> int:
        return max(len(self.dual), self.space.scaling.knots.size)

    @property
    def work(self) -> int:
        return len(self.dual) * (2 * len(self.space.scaling.columns) + EXPONENTIAL)

    @property
    def settings(self) -> Settings:
        return {"method": self.name}

    def state(self) -> State:
        names = "name", "gamma", "ridge", "codes", "weights", "shares", "dual"
        own = {name: getattr(self, name) for name in names}
        return {"kind": "kernel_ridge"} | own | self.space.state()

    def log_likelihoods(self, x: Rows) -> Floats:
        return self._scores(self.space.scaling(dense(x)))

    def marginal_likelihoods(self, x: Floats) -> Floats:
        """Gaps take their expectations under LDA."""
        return self.log_likelihoods(self._lda.filled(x))

    @cached_property
    def _lda(self) -> GaussianHead:
        return rough_lda(self.moments)

    def _scores(self, scaled: Floats) -> Floats:
        if len(scaled) > BLOCK_ROWS:
            starts = range(0, len(scaled), BLOCK_ROWS)
            return np.hstack([self._scores(scaled[i : i + BLOCK_ROWS]) for i in starts])
        distances = self.space.distances(scaled)
        return _similarities(distances, self.gamma, out=distances).dot(self.dual).T

    def secants(self, x: Floats, origin: Floats) -> Floats:
        """A distance is a sum over features, so the kernel's secant shares out its change."""
        space, parts = self.space, np.zeros((len(x), len(self.shares), x.shape[1]))
        before = -self.gamma * space.differences(space.scaling(origin[None])[0])
        for own, row in zip(parts, space.scaling(x), strict=True):
            after = -self.gamma * space.differences(row)
            secants = np.exp(log_mean(after.sum(axis=1), before.sum(axis=1)))
            own[:, space.scaling.columns] = (self.dual.T * secants) @ (after - before)
        return parts / np.where(x == origin, 1, x - origin)[:, None]

    def updated(self, added: Sample, positions: Ints, moments: Moments) -> KernelHead:
        """Refit to the new rows and the landmarks, which stand for the old rows."""
        space, seed = self.space, added.scheme.seed
        rows = added.rows.sample(MOST_ROWS, seed)
        shares = widened(self.shares, positions, moments.shares)
        # The targets that give back this fit. Where it is exact, they are the class indicators.
        fitted = _similarities(space.distances(space.landmarks), self.gamma) @ self.dual
        old = np.zeros((len(fitted), len(shares)))
        old[:, positions] = fitted + self.dual * (self.ridge / self.weights)[:, None] + self.shares
        targets = np.vstack([old, np.eye(len(shares))[rows.codes]]) - shares
        scaled = np.vstack([space.landmarks, space.scaling(dense(rows.x))])
        codes = np.concatenate([positions[self.codes], rows.codes])
        # The pool was calibrated at the old shares, so the classes are weighted back to them.
        weights = np.concatenate([self.weights, rows.frequencies])
        totals = np.bincount(codes, weights)
        weights *= (shares * totals.sum() / totals)[codes]
        chosen = np.concatenate([np.arange(len(old)), len(old) + self._joining(rows, positions)])
        space = replace(space, landmarks=scaled[chosen])
        solve = solver(_similarities(space.distances(scaled), self.gamma), chosen, targets, weights)
        codes, weights = codes[chosen], weights[chosen]
        weights *= (shares * totals.sum() / np.bincount(codes, weights))[codes]
        fixed = self.name, space, self.gamma, self.ridge, codes, weights, shares
        return KernelHead(*fixed, solve(self.ridge), moments)

    def _joining(self, rows: Dataset, positions: Ints) -> Ints:
        """Which new rows become landmarks: as many as will fit, and some of a new class."""
        room = landmark_budget(self.space.landmarks.shape[1]) - len(self.dual)
        joining = _spread(rows.codes, room, 0) if room > 0 else np.empty(0, np.intp)
        for code in np.setdiff1d(rows.codes, positions):
            joining = np.union1d(joining, np.flatnonzero(rows.codes == code)[:NEW_CLASS_LANDMARKS])
        return joining


def landmark_budget(width: int) -> int:
    return int(np.clip(LANDMARK_CELLS // max(width, 1), 200, LANDMARKS))


def _spread(codes: Ints, limit: int, seed: int) -> Ints:
    return lowest_keys(codes, np.random.default_rng(seed).random(len(codes)), limit)


def _targets(rows: Dataset) -> Floats:
    return np.eye(len(rows.classes))[rows.codes] - rows.counts / rows.counts.sum()


def _similarities(distances: Floats, gamma: float, out: Floats | None = None) -> Floats:
    exponents = np.multiply(distances, -gamma, out=out)
    return np.exp(np.maximum(exponents, LEAST_EXPONENT, out=exponents), out=exponents)
