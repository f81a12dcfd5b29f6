"""What a model makes of a batch of unlabelled rows as a whole."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from separatrix.answer import Answer
from separatrix.data.arrays import Floats, Ints, Mask, RowNumbers, Rows, dense
from separatrix.decision.prevalence import (
    Prevalence,
    atypical_rows,
    disagreeing_count,
    estimate_prevalence,
    require_batch,
)
from separatrix.decision.rule import Rule
from separatrix.decision.shift import shifted_features
from separatrix.errors import Notice, listed
from separatrix.tuning.calibration import HeldOut
from separatrix.validation.metrics import confusion_of, decisions

if TYPE_CHECKING:
    from separatrix.model import Model

DRIFT_ROWS = 2_000
OVERCONFIDENT = 1.08


def prevalence_of(model: Model, rows: Rows, row_numbers: RowNumbers) -> Prevalence:
    neutral = Rule(model.classes, model.rule.shares)
    answer = Answer(model, rows, neutral, row_numbers)
    warnings = [notice for notice in answer.warnings if notice.code == "out_of_range"]
    if len(shifted := _shifted(model, rows, answer.out_of_range)):
        rows = np.array(dense(rows))
        rows[:, shifted] = np.nan
        answer = Answer(model, rows, neutral, row_numbers)
        message = (
            f"The means of {listed(model.features[j] for j in shifted)} fit no mixture of the "
            "classes, so they were left out of the estimate. Check how they are measured."
        )
        warnings = [Notice("shifted", message)]
    informative = answer.decided >= 0
    estimate = _estimate(model, answer.log_likelihood[informative].T)
    if model.held_out_distances is not None or model.pipeline.geometry.covariances.has_plain_form:
        some = Answer(model, rows[:: 1 + rows.shape[0] // DRIFT_ROWS], neutral, None)
        warnings += atypical_rows(some.typicality.T)
    if model.validation and not len(shifted):
        held = model.validation.held_out
        confusion = confusion_of(held, decisions(held, neutral)[1])
        sizes = np.bincount(held.codes, minlength=len(confusion)).astype(float)
        warnings += disagreeing_count(
            estimate.shares, answer.decided[informative], confusion, sizes
        )
    return replace(estimate, warnings=warnings, shifted=tuple(model.features[j] for j in shifted))


def _estimate(model: Model, log_likelihoods: Floats) -> Prevalence:
    """Overfitted likelihoods inflate a rare class, so the interval also covers tempered ones."""
    counts = (model.inputs or model.moments).counts
    estimate = estimate_prevalence(log_likelihoods, counts)
    if model.validation is None:
        return estimate
    held = model.validation.held_out
    judged = HeldOut.of(held.log_likelihoods[None], held.codes, held.weights, model.rule.shares)
    if (temperature := judged.temperatures()[0]) < OVERCONFIDENT:
        return estimate
    tempered = estimate_prevalence(log_likelihoods / temperature, counts)
    limits = np.sort(np.hstack([estimate.interval, tempered.interval]))
    return replace(estimate, interval=limits[:, [0, -1]])


def _shifted(model: Model, rows: Rows, is_far: Mask) -> Ints:
    require_batch(len(is_far), len(model.classes))
    if model.inputs is None:
        return np.empty(0, np.intp)
    if 0 < is_far.mean() < 0.5:  # A few absurd values say nothing of the rest of their column.
        rows = rows[np.flatnonzero(~is_far)]
    return shifted_features(rows, model.inputs, model.pipeline.used, model.features)
