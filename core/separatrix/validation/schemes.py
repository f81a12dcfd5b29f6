"""Hold rows out, refit everything without them, and score them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from separatrix.data.arrays import Floats, Ints, grouped
from separatrix.data.dataset import Dataset
from separatrix.data.folds import Folds, deal
from separatrix.data.sample import RowSample, Sample
from separatrix.errors import LimitError, SeparatrixError
from separatrix.fitting import Fitted, fit_pipeline
from separatrix.plan import Plan
from separatrix.protocols import LeavesOneOut
from separatrix.results import ValidationScheme
from separatrix.tuning.choice import Choice, CrossValidation
from separatrix.tuning.scoring import INNER_FOLDS
from separatrix.validation.scores import Scores

AUTO_LOO_ROWS = 10_000
MOST_REFITS = 2_000
SCORED_CELLS, SCORED_WORK = 2**24, 5 * 10**10
"""Rows times classes, and multiplications; past either, a stratified sample is scored."""
NESTED_ROWS = 2_000
"""A choice that rests on more held-out rows than this cannot flatter them noticeably."""

type Split = tuple[Sample, Dataset]


def hold_out(
    sample: Sample, plan: Plan, fitted: Fitted, progress: Callable[[float], None]
) -> tuple[Scores | None, ValidationScheme]:
    """Held-out scores, or None if no rows can be spared, and a description of the scheme."""
    data, choice = sample.rows, fitted.choice
    if tuned := reusable_folds(plan, choice):
        about = ValidationScheme(method="kfold", nested=True, folds=len(tuned.folds.parts))
        if data.groups is not None:
            about["groups"] = len(np.unique(data.groups))
        return Scores.of(tuned.log_likelihoods, tuned.rows), about
    seen_by_tuning = len(data) / 4 < choice.rows < NESTED_ROWS
    frozen = None if seen_by_tuning else choice
    scheme, parts = plan.validation, []
    about = ValidationScheme(method=scheme, nested=seen_by_tuning)

    if scheme in ("auto", "loo") and (exact := _by_formula(sample, fitted)) is not None:
        inexact = np.flatnonzero(np.isnan(exact).any(axis=0))
        if scheme == "loo" or len(inexact) <= 3:
            scheme, parts = "loo", [Scores.of(exact, data).judgeable()]
            count, splits = len(inexact), _each_row(sample, inexact)
    if scheme == "loo" and not parts:
        count, splits = _each_unit(sample)
    elif scheme == "holdout":
        about["test_size"] = plan.options.test_size or 0
        count, splits = 1, _one_split(sample, about["test_size"])
    elif not parts:
        folds = Folds.of(sample)
        scheme, about["folds"] = "kfold", min(plan.folds, len(folds.parts))
        count, splits = plan.folds, folds.splits(plan.folds, scorable_rows(fitted))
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
    if data.groups is not None and not (scheme == "loo" and data.groups_are_copies):
        about["groups"] = len(np.unique(data.groups))
    parts = [part for part in parts if len(part.codes)]
    return (Scores.joined(parts) if parts else None), about | {"method": scheme}


def reusable_folds(plan: Plan, choice: Choice) -> CrossValidation | None:
    is_alike = plan.validation in ("auto", "kfold") and plan.folds == INNER_FOLDS
    return choice.cross_validation() if is_alike and choice.cross_validation else None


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


def _by_formula(sample: Sample, fitted: Fitted) -> Floats | None:
    head, data = fitted.pipeline.head, sample.rows
    untouched = fitted.prepared.sample is sample and not fitted.choice.rows
    if untouched and _by_row(data) and not isinstance(sample, Folds):
        return head.leave_one_out(data) if isinstance(head, LeavesOneOut) else None
    return None


def _by_row(data: Dataset) -> bool:
    """Leave-one-out stays the textbook's, unless groups were given."""
    return data.groups is None or data.groups_are_copies


def _refit_and_score(
    training: Sample, test: Dataset, plan: Plan, choice: Choice | None
) -> Floats | None:
    try:
        return fit_pipeline(training, plan, choice).log_likelihoods(test) if len(test) else None
    except SeparatrixError:  # What is left supports no model, so these rows go unjudged.
        return None


def _each_unit(sample: Sample) -> tuple[int, Iterator[Split]]:
    data = sample.rows
    if data.groups is None or _by_row(data):
        return len(data), _each_row(sample, np.arange(len(data)))
    names, unit = np.unique(data.groups, return_inverse=True)
    return len(names), (_apart(sample, rows) for rows in grouped(unit, len(names)))


def _each_row(sample: Sample, rows: Ints) -> Iterator[Split]:
    data = sample.rows
    for row in rows:
        training, test = _apart(sample, row[None])
        if (
            data.frequencies[row] > 1 and not data.is_relative
        ):  # Only one of the row's copies is left out.
            weights = data.frequencies - (np.arange(len(data)) == row)
            training = RowSample(replace(data, weights=weights), sample.scheme)
        yield training, test


def _one_split(sample: Sample, share: float) -> Iterator[Split]:
    # Dealing into as many parts as rows ranks them class by class; an even stride then stratifies.
    rank = deal(sample.rows, len(sample.rows), np.random.default_rng(sample.scheme.seed))
    held = np.floor((rank + 1) * share + 0.5) > np.floor(rank * share + 0.5)
    if not held.all():
        yield _apart(sample, held.nonzero()[0])


def _apart(sample: Sample, held: Ints) -> Split:
    data = sample.rows
    rest = data.take(np.delete(np.arange(len(data)), held))
    return RowSample(rest, sample.scheme), data.take(held)
