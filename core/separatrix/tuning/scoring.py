"""Score held-out rows under many recipes, learning what they share only once in each fold."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, takewhile
from typing import NamedTuple

import numpy as np

from separatrix.data.arrays import Floats, Ints, has_gaps, is_sparse
from separatrix.data.dataset import Dataset
from separatrix.data.folds import Folds
from separatrix.data.sample import Sample
from separatrix.errors import SeparatrixError
from separatrix.protocols import Recipe
from separatrix.recipe import extended, prepare, replay

INNER_FOLDS = 5
SCORE_CELLS = 2**21
"""Recipes times classes times held-out rows."""
LEAST_ROWS, MOST_ROWS = 400, 10_000
MOST_ROWS_WITH_GAPS = 2_100


class GridScores(NamedTuple):
    usable: list[int]
    """The positions of the C recipes that could be fitted in every fold."""
    log_likelihoods: Floats
    """(C, K, m)"""
    distances: Floats
    """(C, m), from each row to its own class."""
    rows: Dataset
    """The m rows, without their features."""
    folds: Ints
    """(m,): which fold held each out."""


def held_out_scores(
    folds: Folds, recipes: Sequence[Recipe], most_rows: int = MOST_ROWS, enough: int = MOST_ROWS
) -> GridScores | None:
    """Up to `most_rows` are spread over the folds, and no fold is begun once about `enough` are."""
    classes = len(folds.deal.rows.classes)
    limit = max(LEAST_ROWS, min(most_rows, SCORE_CELLS // (len(recipes) * classes)))
    if is_sparse(folds.deal.rows.x):  # Each fold may cost many solves, so few hold out the rows.
        limit, enough = INNER_FOLDS * limit, limit
    if has_gaps(some := folds.deal.rows.x[:: 1 + len(folds.deal.rows) // 1000]):
        limit = min(limit, int(MOST_ROWS_WITH_GAPS / np.isnan(some).any(axis=1).mean()))
    for most in filter(None, (spec.tuning_rows for spec in recipes[0].steps)):
        folds = folds.thinned(max(most, 5 * classes))
    parts = []
    for training, test in folds.splits(INNER_FOLDS, limit):
        # These few rows may support no model, while the other folds do.
        with suppress(SeparatrixError, np.linalg.LinAlgError):
            parts.append(_score_fold(training, recipes, test))
        if sum(len(rows) for _, _, rows in parts) >= 0.95 * enough:
            break
    if not any(sizes := [len(rows) for _, _, rows in parts]):
        return None
    scores = np.concatenate([scores for scores, _, _ in parts], axis=-1)
    distances = np.concatenate([distances for _, distances, _ in parts], axis=-1)
    usable = np.flatnonzero(~np.isnan(scores).any(axis=(1, 2)))
    rows, fold = Dataset.joined([rows for _, _, rows in parts]), np.arange(len(parts)).repeat(sizes)
    found = scores[usable], distances[usable], rows, fold
    return GridScores(usable.tolist(), *found) if len(usable) else None


@np.errstate(over="ignore", invalid="ignore")
def _score_fold(
    training: Sample, recipes: Sequence[Recipe], test: Dataset
) -> tuple[Floats, Floats, Dataset]:
    each_step = zip(*(recipe.steps for recipe in recipes), strict=False)
    common = [specs[0] for specs in takewhile(lambda specs: len(set(specs)) == 1, each_step)]
    shared, start = prepare(training, common), 0
    scores, distances = np.full((2, len(recipes), len(test.classes), len(test)), -np.inf)
    for (specs, kind), group in groupby(recipes, lambda one: (one.steps, type(one.method))):
        grid, prepared = [one.method for one in group], extended(shared, specs[len(common) :])
        sample, x = prepared.sample, replay(prepared.steps, test.x)
        span, present = slice(start, start := start + len(grid)), sample.moments.present
        found = kind.score_grid(grid, sample.without_empty_classes(), x)
        scores[span, present], distances[span, present] = found
    # A row whose class had no training rows says nothing about any recipe.
    own = slice(None), test.codes, np.arange(len(test))
    known = ~np.isneginf(scores[own]).any(axis=0)
    rows = replace(test, x=np.empty((len(test), 0))).take(np.flatnonzero(known))
    return scores[:, :, known], distances[own][:, known], rows
