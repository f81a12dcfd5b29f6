"""Methods scored on the same held-out rows, and the pool that they make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from separatrix.data.arrays import Ints
from separatrix.data.dataset import reweighted
from separatrix.data.folds import Folds
from separatrix.methods.gaussian.method import Gaussian
from separatrix.methods.kernel_ridge.method import KernelRidge
from separatrix.methods.pool.evidence import Evidence
from separatrix.methods.pool.method import Pool
from separatrix.methods.pool.weighing import Pooling
from separatrix.protocols import Method, Recipe, StepSpec
from separatrix.tuning.choice import CrossValidation
from separatrix.tuning.scoring import INNER_FOLDS, GridScores, held_out_scores

SCORED_ROWS = 3_000
"""No further fold is fitted once about so many rows have been held out."""


@dataclass(frozen=True, eq=False)
class Trial:
    folds: Folds
    recipes: list[Recipe]
    """LDA comes first, and plain LDA before all, if it exists."""
    scores: GridScores

    @classmethod
    def run(
        cls, folds: Folds, steps: tuple[StepSpec, ...], methods: Sequence[Method], fold_rows: int
    ) -> Self | None:
        """Each fold holds out up to `fold_rows`. None if no row can be held out."""
        recipes = [Recipe(steps, method) for method in methods]
        scores = held_out_scores(folds, recipes, INNER_FOLDS * fold_rows, SCORED_ROWS)
        return scores and cls(folds, [recipes[c] for c in scores.usable], scores)

    @property
    def methods(self) -> list[Method]:
        return [recipe.method for recipe in self.recipes]

    @property
    def has_plain_lda(self) -> bool:
        return isinstance(first := self.recipes[0].method, Gaussian) and first.shrinkage == 0

    @cached_property
    def present(self) -> Ints:
        return self.folds.rows.counts.nonzero()[0]

    @cached_property
    def evidence(self) -> Evidence:
        rows, counts = self.scores.rows, self.folds.rows.counts[self.present]
        scores = self.scores.log_likelihoods[:, self.present]
        # A fold that lacked a class can only say that it is no likelier than any other.
        lowest = np.min(scores, axis=1, keepdims=True, where=np.isfinite(scores), initial=np.inf)
        scores, codes = np.maximum(scores, lowest), self.present.searchsorted(rows.codes)
        return Evidence(scores, codes, rows.frequencies, rows.groups, counts / counts.sum())

    @cached_property
    def pooling(self) -> Pooling:
        return self._learn(self.evidence)

    @property
    def pool(self) -> Pool:
        members = tuple(self.recipes[c].method for c in self.pooling.members)
        some = self.folds.rows.x[:: 1 + len(self.folds.rows) // 1000]
        known = max(1 - float(np.isnan(some).mean()), 1e-3)
        return Pool(members, self.pooling.calibration, self.pooling.weights, usually_known=known)

    @property
    def candidates(self) -> tuple[dict[str, Any], ...]:
        pairs = zip(self.recipes, self.pooling.losses.tolist(), strict=True)
        return tuple(recipe.describe() | {"log_loss": loss} for recipe, loss in pairs)

    def cross_validation(self, is_pool: bool) -> CrossValidation:
        """Each fold as scored by the pool, or by the tempered LDA, that was chosen without it."""
        rows, fold = self.scores.rows, self.scores.folds
        if fold.min() == fold.max():
            fold = np.arange(len(fold)) % INNER_FOLDS
        pooled, by_lda = np.full((2, len(rows.classes), len(rows)), -np.inf)
        for held in (fold == own for own in np.unique(fold)):
            pooling, evidence = self._learn(self.evidence.among(~held)), self.evidence.among(held)
            pooled[self.present[:, None], held] = pooling.log_likelihoods(evidence)
            by_lda[self.present[:, None], held] = pooling.by_lda(evidence)
        chosen = pooled if is_pool else by_lda.copy()
        if self.has_plain_lda:
            by_lda[self.present] = self.evidence.scores[0]
        if len(rows) < 0.9 * len(self.folds.rows):  # Some folds were not needed.
            weights = reweighted(rows.codes, rows.frequencies, self.folds.rows.counts)
            rows = replace(rows, weights=weights, is_sample=True)
        lda = self.recipes[0 if self.has_plain_lda else self.pooling.members[0]]
        return CrossValidation(self.folds, rows, chosen, by_lda, lda.describe()["shrinkage"])

    def _learn(self, evidence: Evidence) -> Pooling:
        names = [method.describe()["method"] for method in self.methods]
        are_kernels = np.array([isinstance(method, KernelRidge) for method in self.methods])
        return Pooling.learn(evidence, names, are_kernels)
