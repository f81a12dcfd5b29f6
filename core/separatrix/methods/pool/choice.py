"""What `auto` returns: plain LDA, unless a shrunk LDA or a pool is clearly better."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.data.dataset import Dataset
from separatrix.data.folds import Folds
from separatrix.errors import Notice
from separatrix.methods.gaussian.method import Gaussian
from separatrix.methods.kernel_ridge.method import LANDMARKS, MOST_ROWS, KernelRidge
from separatrix.methods.pool.method import Pool
from separatrix.methods.pool.replicates import consecutive_folds
from separatrix.methods.pool.weighing import Evidence, Pooling, weigh
from separatrix.options import TrainingOptions
from separatrix.protocols import Method, Recipe, StepSpec
from separatrix.tuning.calibration import HIGHEST
from separatrix.tuning.choice import Choice, ranked_distances
from separatrix.tuning.scoring import INNER_FOLDS, GridScores, held_out_scores

NESTED_ROWS = 600
"""Up to here validation repeats the whole choice in each fold. Past it, only the weighing."""
SCOUTING_ROWS, SCOUTED_ROWS = 600, 3_000
"""On a large table, settings are chosen with kernels fitted to so many rows, and so many scored."""
ENOUGH_ROWS = 6_000
"""No more folds are fitted at full size once so many rows have been held out."""
ROWS_PER_FEATURE, MOST_MARGIN = 5, 6.0
NOVEL_TOTAL = 0.5

REPLICATES = Notice(
    "replicates",
    "Neighbouring rows look like repeat measurements of the same subjects, so the validation held "
    "out runs of consecutive rows, and describes new subjects. If a column names the subject, give "
    "it as groups.",
)


def choose_pool(
    folds: Folds, steps: tuple[StepSpec, ...], methods: Sequence[Method], options: TrainingOptions
) -> Choice | None:
    """None if too few rows can be held out to judge by."""
    runs, is_large = consecutive_folds(folds), len(folds.rows) > 1.25 * LANDMARKS
    if runs and not options.keep_rows:  # Without the rows, none could be told to be familiar.
        folds = runs
    scouts = _fitted_to(SCOUTING_ROWS, methods) if is_large else methods
    if (trial := Trial.run(folds, steps, scouts, SCOUTED_ROWS, SCOUTED_ROWS)) is None:
        return None
    if simple := trial.simple_choice(may_be_plain=options.calibration != "on"):
        return simple
    table = trial.candidates
    if is_large:
        trial = trial.final(folds) or trial
    pool, judge = trial.pool, trial
    if runs and folds is not runs and (apart := trial.final(runs)):
        pool, judge = trial.with_novel_weights(apart)
    by_runs = bool(runs) and judge.folds is runs
    return Choice(
        Recipe(steps, _without_idle_members(pool)),
        candidates=table,
        rows=len(trial.evidence.codes),
        held_out=partial(Trial.cross_fitted, judge)
        if by_runs or len(folds.rows) > NESTED_ROWS
        else None,
        lda=judge.lda_metrics,
        notices=(REPLICATES,) * by_runs,
    )


@dataclass(frozen=True, eq=False)
class Trial:
    """Methods scored on the same held-out rows, and the pool that they make."""

    folds: Folds
    recipes: list[Recipe]
    scores: GridScores

    @classmethod
    def run(
        cls,
        folds: Folds,
        steps: tuple[StepSpec, ...],
        methods: Sequence[Method],
        most_rows: int,
        enough: int,
    ) -> Self | None:
        recipes = [Recipe(steps, method) for method in methods]
        scores = held_out_scores(folds, recipes, most_rows, enough)
        return scores and cls(folds, [recipes[c] for c in scores.usable], scores)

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
        members, calibration, weights, _ = self.pooling
        return Pool(tuple(self.recipes[c].method for c in members), calibration, weights)

    def final(self, folds: Folds) -> Self | None:
        """A trial of only the members, at full size, with plain LDA as the yardstick."""
        finalists = dict.fromkeys([*[0] * self._has_plain, *self.pooling.members])
        methods = _fitted_to(MOST_ROWS, [self.recipes[c].method for c in finalists])
        return self.run(
            folds, self.recipes[0].steps, methods, INNER_FOLDS * ENOUGH_ROWS, ENOUGH_ROWS
        )

    @property
    def candidates(self) -> tuple[dict[str, object], ...]:
        pairs = zip(self.recipes, self.pooling.losses.tolist(), strict=True)
        return tuple(recipe.describe() | {"log_loss": loss} for recipe, loss in pairs)

    def simple_choice(self, may_be_plain: bool) -> Choice | None:
        """Plain LDA if the pool is no better; or else the best LDA, tempered, if that will do."""
        evidence, pooled = self.evidence, self.pooling.log_likelihoods(self.evidence)
        best, (scores, temperature) = self.pooling.members[0], self._tempered_lda
        # With few rows for each feature, LDA can be lucky in the folds and then be wildly wrong.
        # With more, it has overfitted less, and more nats are asked of a rival.
        abundance = evidence.size / len(self.folds.rows.features) / ROWS_PER_FEATURE
        is_safe, margin = self._has_plain and abundance >= 1, min(abundance, MOST_MARGIN)
        if may_be_plain and is_safe and not evidence.favours(pooled, evidence.scores[0], margin):
            # It was the default all along, so validation need not repeat the search.
            return Choice(self.recipes[0], candidates=self.candidates)
        is_noise = evidence.credence(pooled) < 0.05 or not self.pooling.weights.any()
        if is_noise or (is_safe and not evidence.favours(pooled, scores, 0)):
            distances, rows = ranked_distances(self.scores.distances[best]), len(evidence.codes)
            found = self.recipes[best], temperature, distances, self.candidates, rows
            return Choice(*found, lda=self.lda_metrics)
        return None

    def with_novel_weights(self, apart: Trial) -> tuple[Pool, Trial]:
        """The pool, and the trial that judges it: that of the runs, if it does worse on those."""
        pool, methods = self.pool, [recipe.method for recipe in apart.recipes]
        if any(member not in methods for member in pool.members):
            return pool, self
        scores = apart.evidence.scores[[methods.index(member) for member in pool.members]]
        ratios = pool.calibration.log_ratios(scores)
        weights = weigh(apart.evidence, ratios, NOVEL_TOTAL)
        if not apart.evidence.favours(*np.tensordot([weights, pool.weights], ratios, 1)):
            return pool, self
        return replace(pool, novel_weights=weights), apart

    def cross_fitted(self) -> tuple[Floats, Dataset]:
        """Log-likelihoods (K, m) of the held-out rows, each by a pool weighed without its fold."""
        rows, fold = self.scores.rows, self.scores.folds
        if fold.min() == fold.max():
            fold = np.arange(len(fold)) % INNER_FOLDS
        found = np.full((len(rows.classes), len(rows)), -np.inf)
        for held in (fold == own for own in np.unique(fold)):
            pooling = self._learn(self.evidence.among(~held))
            found[self.present[:, None], held] = pooling.log_likelihoods(self.evidence.among(held))
        return found, rows

    @property
    def lda_metrics(self) -> dict[str, float]:
        """Of plain LDA; or, where the rows are too few for that, of the best shrunk one."""
        evidence, best = self.evidence, 0 if self._has_plain else self.pooling.members[0]
        scores = evidence.scores[0] if self._has_plain else self._tempered_lda[0]
        right = evidence.log_posteriors(scores).argmax(axis=0) == evidence.codes
        return {
            "accuracy": float(right @ evidence.weights / evidence.size),
            "log_loss": float(evidence.loss(scores) / evidence.size),
            "shrinkage": self.recipes[best].method.describe()["shrinkage"],
        }

    @property
    def _has_plain(self) -> bool:
        return isinstance(first := self.recipes[0].method, Gaussian) and first.shrinkage == 0

    @cached_property
    def _tempered_lda(self) -> tuple[Floats, float]:
        scores = self.evidence.scores[self.pooling.members[0]]
        slope = self.pooling.calibration.slopes[0, 0, 0]
        slope = max(slope * self.evidence.credence(slope * scores), 1 / HIGHEST)
        return slope * scores, float(1 / slope)

    def _learn(self, evidence: Evidence) -> Pooling:
        methods = [recipe.method for recipe in self.recipes]
        names = [method.describe()["method"] for method in methods]
        return Pooling.learn(
            evidence, names, np.array([isinstance(m, KernelRidge) for m in methods])
        )


def _fitted_to(rows: int, methods: Sequence[Method]) -> list[Method]:
    return [replace(m, most_rows=rows) if isinstance(m, KernelRidge) else m for m in methods]


def _without_idle_members(pool: Pool) -> Pool:
    novel = pool.novel_weights
    kept = np.flatnonzero(pool.weights if novel is None else pool.weights + novel)
    members = tuple(pool.members[m] for m in kept)
    weights = pool.weights[kept], None if novel is None else novel[kept]
    return Pool(members, pool.calibration.take(kept), *weights)
