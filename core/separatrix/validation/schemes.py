"""Hold rows out, refit everything without them, and score them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from separatrix.data.arrays import Floats, Ints, grouped
from separatrix.data.dataset import Dataset
from separatrix.errors import LimitError, SeparatrixError
from separatrix.fitting.fit import Fitted, fit_pipeline
from separatrix.fitting.folds import Folds, deal
from separatrix.fitting.tuning import Choice
from separatrix.plan import Plan
from separatrix.validation.leave_one_out import closed_form
from separatrix.validation.scores import Scores

AUTO_LOO_ROWS = 10_000
MOST_REFITS = 2_000
SCORED_CELLS, SCORED_WORK = 2**24, 5 * 10**10
"""Rows times classes, and multiplications; past either, a stratified sample is scored."""
NESTED_ROWS = 2_000
"""A choice that rests on more held-out rows than this cannot flatter them noticeably."""

Split = tuple[Dataset | Folds, Dataset]


def hold_out(
    source: Dataset | Folds, plan: Plan, fitted: Fitted, progress: Callable[[float], None]
) -> tuple[Scores | None, dict[str, Any]]:
    """Held-out scores, or None if no rows can be spared, and a description of the scheme."""
    data, choice = source.rows if isinstance(source, Folds) else source, fitted.choice
    seen_by_tuning = choice.rows > len(data) / 4 and choice.rows < NESTED_ROWS
    frozen = None if seen_by_tuning else choice
    scheme, parts = plan.validation, []
    about: dict[str, Any] = {"nested": seen_by_tuning}

    if scheme in ("auto", "loo") and isinstance(source, Dataset) and _has_closed_form(data, fitted):
        scores = Scores.of(closed_form(fitted.pipeline.fit, data), data)
        inexact = np.flatnonzero(np.isnan(scores.log_likelihoods).any(axis=0))
        if scheme == "loo" or len(inexact) <= 3:
            scheme, parts = "loo", [scores.judgeable()]
            count, splits = len(inexact), _each_row(data, inexact)
    if scheme == "loo" and not parts:
        count, splits = _each_unit(data)
    elif scheme == "holdout":
        about["test_size"] = plan.test_size
        count, splits = 1, _one_split(data, plan)
    elif not parts:
        folds = source if isinstance(source, Folds) else Folds.of(data, plan)
        scheme, about["folds"] = "kfold", min(plan.folds, len(folds.parts))
        count, splits = plan.folds, _each_fold(folds, plan, scorable_rows(fitted))
    if count > MOST_REFITS:
        raise LimitError(
            "refits_limit",
            f"With these options leave-one-out needs {count:,} refits, and the limit is "
            f"{MOST_REFITS:,}. Use validation=kfold.",
        )
    for done, (training, test) in enumerate(splits):
        progress(done / count)
        if (scored := _refit_and_score(training, test, plan, frozen)) is not None:
            parts.append(Scores.of(scored, test).judgeable())
    parts = [part for part in parts if len(part.codes)]
    return (Scores.joined(parts) if parts else None), {"method": scheme} | about


def scorable_rows(fitted: Fitted) -> int:
    affordable = max(AUTO_LOO_ROWS, SCORED_WORK // fitted.pipeline.work_per_row)
    return min(affordable, SCORED_CELLS // len(fitted.present))


def wants_folds(data: Dataset, plan: Plan) -> bool:
    """Whether the rows are sure to be dealt into folds, so that one pass can serve every fit."""
    may_leave_one_out = len(data) <= min(AUTO_LOO_ROWS, SCORED_CELLS // len(data.classes))
    return (
        plan.is_tuned
        or plan.validation == "kfold"
        or (plan.validation == "auto" and not (may_leave_one_out and data.groups is None))
    )


def _has_closed_form(data: Dataset, fitted: Fitted) -> bool:
    fit = fitted.pipeline.fit
    untouched = fitted.prepared.rows is data and not fitted.choice.rows and data.groups is None
    spare_rows = fit.family.moments.within_df > len(fit.family.kept)
    return untouched and spare_rows and fit.is_textbook and not fit.family.is_implicit


def _refit_and_score(
    training: Dataset | Folds, test: Dataset, plan: Plan, choice: Choice | None
) -> Floats | None:
    try:
        return fit_pipeline(training, plan, choice).log_likelihoods(test) if len(test) else None
    except SeparatrixError:  # What is left supports no model, so these rows go unjudged.
        return None


def _each_fold(folds: Folds, plan: Plan, limit: int) -> Iterator[Split]:
    scored = folds.thinned(limit, plan.options.seed)
    for training, held in folds.splits(plan.folds):
        yield training, replace(scored, parts=held.parts).data()


def _each_unit(data: Dataset) -> tuple[int, Iterator[Split]]:
    if data.groups is None:
        return len(data), _each_row(data, np.arange(len(data)))
    names, unit = np.unique(data.groups, return_inverse=True)
    units = grouped(unit, len(names))
    return len(units), (_apart(data, rows) for rows in units)


def _each_row(data: Dataset, rows: Ints) -> Iterator[Split]:
    for row in rows:
        training, test = _apart(data, row[None])
        if data.frequencies[row] > 1:  # Only one of the row's copies is left out.
            training = replace(data, weights=data.frequencies - (np.arange(len(data)) == row))
        yield training, test


def _one_split(data: Dataset, plan: Plan) -> Iterator[Split]:
    # Dealing into as many parts as rows ranks them class by class; an even stride then stratifies.
    rank = deal(data, len(data), np.random.default_rng(plan.options.seed))
    held = np.floor((rank + 1) * plan.test_size + 0.5) > np.floor(rank * plan.test_size + 0.5)
    if not held.all():
        yield _apart(data, held.nonzero()[0])


def _apart(data: Dataset, held: Ints) -> Split:
    return data.take(np.delete(np.arange(len(data)), held)), data.take(held)
