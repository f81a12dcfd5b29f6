"""What `auto` returns: plain LDA, unless a shrunk LDA or a pool is clearly better."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from separatrix.data.folds import Folds
from separatrix.data.sample import Sample
from separatrix.methods.kernel_ridge.method import LANDMARKS, MOST_ROWS, KernelRidge
from separatrix.methods.pool.assumptions import looks_gaussian
from separatrix.methods.pool.members import candidates
from separatrix.methods.pool.method import Pool
from separatrix.methods.pool.replicates import REPLICATES, consecutive_folds
from separatrix.methods.pool.trial import SCORED_ROWS, Trial
from separatrix.methods.pool.weighing import weigh
from separatrix.options import TrainingOptions
from separatrix.protocols import Method, Recipe, StepSpec
from separatrix.tuning.choice import Choice, ranked_distances

NESTED_ROWS = 300
"""Up to here validation repeats the whole trial in each fold. Past it, only the weighing."""
SCOUTING_ROWS = 600
"""On a large table, settings are chosen with kernels that are fitted to only so many rows."""
ROWS_PER_FEATURE = 5
"""With fewer, plain LDA can be lucky in the folds and then be wildly wrong."""
MOST_MARGIN, GAUSSIAN_MARGIN = 4.0, 6.0
"""Nats that a pool must gain over LDA, and as many more where LDA's assumptions seem to hold."""
LUCK = 4.0
"""Nats by which the best of many candidates can beat the class shares on noise."""
NOVEL_TOTAL = 0.5
"""Of the weights for rows unlike any training row, about which every member is less sure."""


def choose_pool(
    folds: Folds, steps: tuple[StepSpec, ...], prepared: Sample, options: TrainingOptions
) -> Choice:
    """`prepared` is the rows of the `folds` after the `steps`."""
    runs, is_large = consecutive_folds(folds), len(folds.rows) > 1.25 * LANDMARKS
    if runs and not options.keep_rows:  # Without the rows, none could be told to be familiar.
        folds = runs
    methods = candidates(options, prepared)
    scouts = _fitted_to(SCOUTING_ROWS, methods) if is_large else methods
    if (trial := Trial.run(folds, steps, scouts, SCORED_ROWS // 2)) is None:
        return Choice(Recipe(steps, min(methods, key=lambda method: method.risk)))

    margin, table = GAUSSIAN_MARGIN * looks_gaussian(prepared.observed.rows), trial.candidates
    if options.calibration != "on" and _plain_lda_will_do(trial, margin):
        # It was the default all along, so validation need not repeat the search.
        return Choice(trial.recipes[0], candidates=table)
    if _tempered_lda_will_do(trial, margin):
        return _tempered_lda(trial)

    if is_large and (final := _final(trial, folds)) and final.pooling.weights.any():
        trial = final
    pool, judge = trial.pool, trial
    if runs and folds is not runs and (apart := _final(trial, runs)):
        pool, judge = _with_novel_weights(trial, apart)
    by_runs = judge.folds is runs
    is_judged = by_runs or len(folds.rows) > NESTED_ROWS
    return Choice(
        Recipe(steps, pool.without_idle_members()),
        candidates=table,
        rows=len(trial.evidence.codes),
        cross_validation=cache(partial(judge.cross_validation, True)) if is_judged else None,
        notices=(REPLICATES,) * by_runs,
    )


def _abundance(trial: Trial) -> float:
    """1 or more where plain LDA can be trusted. The more, the less it can have overfitted."""
    rows_per_feature = trial.evidence.size / len(trial.folds.features)
    return trial.has_plain_lda * rows_per_feature / ROWS_PER_FEATURE


def _plain_lda_will_do(trial: Trial, margin: float) -> bool:
    evidence, plain = trial.evidence, trial.evidence.scores[0]
    if _abundance(trial) < 1 or evidence.gain(plain) < LUCK:
        return False
    margin += min(_abundance(trial), MOST_MARGIN)
    return not evidence.favours(trial.pooling.log_likelihoods(evidence), plain, margin)


def _tempered_lda_will_do(trial: Trial, margin: float) -> bool:
    evidence, pooling = trial.evidence, trial.pooling
    pooled = pooling.log_likelihoods(evidence)
    if evidence.gain(pooled) < LUCK:
        return True
    is_trusted = margin > 0 or _abundance(trial) >= 1
    return is_trusted and not evidence.favours(pooled, pooling.by_lda(evidence), margin)


def _tempered_lda(trial: Trial) -> Choice:
    best, is_judged = trial.pooling.members[0], NESTED_ROWS < len(trial.folds.rows) <= SCORED_ROWS
    return Choice(
        trial.recipes[best],
        trial.pooling.lda_temperature,
        ranked_distances(trial.scores.distances[best]),
        trial.candidates,
        len(trial.evidence.codes),
        cache(partial(trial.cross_validation, False)) if is_judged else None,
    )


def _final(trial: Trial, folds: Folds) -> Trial | None:
    """A trial of only the best of each method, at full size, beside plain LDA."""
    finalists = dict.fromkeys([*[0] * trial.has_plain_lda, *trial.pooling.members])
    methods = _fitted_to(MOST_ROWS, [trial.methods[c] for c in finalists])
    return Trial.run(folds, trial.recipes[0].steps, methods, 4 * SCORED_ROWS // 3)


def _with_novel_weights(trial: Trial, apart: Trial) -> tuple[Pool, Trial]:
    """The pool, and the trial that judges it: that of the runs, if they ask for other weights."""
    pool, methods = trial.pool, apart.methods
    if any(member not in methods for member in pool.members):
        return pool, trial
    scores = apart.evidence.scores[[methods.index(member) for member in pool.members]]
    ratios = pool.calibration.log_ratios(scores)
    weights = weigh(apart.evidence, ratios, NOVEL_TOTAL)
    novel, familiar = np.tensordot([weights, pool.weights], ratios, 1)
    if not apart.evidence.favours(novel, familiar, MOST_MARGIN):
        return pool, trial
    return replace(pool, novel_weights=weights), apart


def _fitted_to(rows: int, methods: Sequence[Method]) -> list[Method]:
    return [replace(m, most_rows=rows) if isinstance(m, KernelRidge) else m for m in methods]
