"""The rows as a test of significance may count them: independent, and blind to their class."""

from dataclasses import replace

import numpy as np
lazy from scipy.sparse import csr_array

from separatrix.data.arrays import has_gaps
from separatrix.data.dataset import Dataset
from separatrix.fitting import Fitted
from separatrix.recipe import replay
from separatrix.steps.impute import without_gaps

NESTED_SHARE = 0.8
"""Groups are subjects if this share of the rows is in groups of one class, and else blocks."""


def independent_rows(given: Dataset, fitted: Fitted, seed: int) -> Dataset | None:
    """None if the rows that the head was fitted to will do."""
    rows = usual = fitted.prepared.sample.observed.rows
    if any(notice.code == "imputed" for notice in fitted.prepared.notices):
        # Values drawn with the class in view would pass off chance differences as new evidence.
        kept = (
            given
            if len(rows) == len(given)
            else given.take(np.flatnonzero(np.isin(given.numbers, rows.numbers)))
        )
        x = replay(fitted.pipeline.steps, kept.x)
        if has_gaps(x):
            blind = Dataset(x, np.zeros(len(x), np.intp), ("",), rows.features)
            x = without_gaps(blind, "chained", seed)[0].x
        rows = replace(kept, x=x, features=rows.features)
    rows = _subject_means(rows)
    return None if rows is usual else rows


def _subject_means(rows: Dataset) -> Dataset:
    if rows.groups is None:
        return rows
    unit = np.unique(rows.groups, return_inverse=True)[1]
    cells, firsts, cell = np.unique(unit * len(rows.classes) + rows.codes, True, True)
    is_pure = np.bincount(cells // len(rows.classes))[unit] == 1
    if is_pure.mean() < NESTED_SHARE or len(cells) == len(rows):
        return rows
    weights = rows.frequencies / np.bincount(cell, rows.frequencies)[cell]
    averaging = csr_array((weights, (cell, np.arange(len(rows)))))
    return Dataset(averaging @ rows.x, rows.codes[firsts], rows.classes, rows.features)
