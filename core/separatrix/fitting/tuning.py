"""Choose a candidate and a temperature by held-out log loss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from separatrix.data.arrays import Floats, Ints, is_sparse
from separatrix.data.dataset import Dataset
from separatrix.errors import SeparatrixError
from separatrix.fitting.calibration import HeldOut
from separatrix.fitting.candidates import PLAIN_LDA, Candidate
from separatrix.fitting.folds import Folds
from separatrix.fitting.grid import grid_scores
from separatrix.gaussian.estimator import Estimator, steady_head
from separatrix.gaussian.family import Family, among_present
from separatrix.gaussian.ledoit_wolf import ledoit_wolf
from separatrix.plan import Plan
from separatrix.steps.prepare import Prepared, replay, require_two_classes

INNER_FOLDS = 5
SCORE_CELLS = 2**21
"""Candidates times classes times held-out rows."""
KERNEL_ROWS = 600
LEAST_ROWS, MOST_ROWS = 400, 10_000


@dataclass(frozen=True, slots=True, eq=False)
class Choice:
    candidate: Candidate
    temperature: float = 1.0
    distances: Floats | None = None
    """Sorted distances of held-out rows from their own classes."""
    table: tuple[dict[str, object], ...] = ()
    """How each candidate fared."""
    rows: int = 0
    """How many held-out rows the choice rests on."""


def family_of(prepared: Prepared, plan: Plan) -> tuple[Family, Ints]:
    """The covariances of the classes that have rows, and the codes of those classes."""
    moments, present = among_present(prepared.moments)
    require_two_classes(moments.counts)
    return Family(moments, plan.options.divisor, plan.target), present


def estimator_of(candidate: Candidate, prepared: Prepared, plan: Plan) -> Estimator:
    shrinkage, options = candidate.shrinkage, plan.options
    if shrinkage is None:
        assert prepared.rows is not None
        shrinkage = ledoit_wolf(
            prepared.rows, prepared.observed, plan.target, candidate.pooling == 0
        )
    pooling = float(candidate.pooling)
    return Estimator(
        pooling, float(shrinkage), plan.target, options.divisor, "auto", options.components
    )


def tune(folds: Folds, plan: Plan, grid: Sequence[Candidate], calibrate: bool) -> Choice:
    classes = len(folds.rows.classes)
    limit = max(LEAST_ROWS, min(MOST_ROWS, SCORE_CELLS // (len(grid) * classes)))
    if plan.kernel:  # A kernel's cost is in fitting, so its training rows are thinned too.
        folds = folds.thinned(max(KERNEL_ROWS, 5 * classes), plan.options.seed)
    scored = list(_held_out_scores(folds, plan, grid, limit))
    fallback = Choice(min(grid, key=lambda c: (c.pooling != 1, abs((c.shrinkage or 0) - 0.5))))
    if not scored:
        return Choice(PLAIN_LDA) if PLAIN_LDA in grid else fallback
    log_likelihoods, distances, codes, weights = (
        np.concatenate(parts, axis=-1) for parts in zip(*scored, strict=True)
    )
    usable = np.flatnonzero(~np.isnan(log_likelihoods).any(axis=(1, 2)))
    if not len(usable):
        return fallback
    grid = [grid[c] for c in usable.tolist()]
    counts = folds.rows.counts
    priors = counts / counts.sum()
    held = HeldOut.of(log_likelihoods[usable], codes, weights, priors)
    # The best of many rivals beats plain LDA by one standard error through luck alone. So the more
    # rows there are for each feature, and the less LDA can have overfitted, the more is asked.
    margin = float(np.clip(weights.sum() / len(folds.rows.features) / 4, 1, 2.5))
    best, temperatures, losses = _judge(held, grid, plan, calibrate, margin)
    table = tuple(
        {"method": "kernel" if plan.kernel else c.method, "pooling": float(c.pooling)}
        | {"shrinkage": c.shrinkage, "temperature": float(t), "log_loss": float(loss)}
        | ({"relative_gamma": c.sharpness} if plan.kernel else {})
        for c, t, loss in zip(grid, temperatures, losses, strict=True)
    )
    own = np.sort(distances[usable[best]])
    reference = own if len(own) >= 3 and np.isfinite(own).all() else None
    return Choice(grid[best], float(temperatures[best]), reference, table, len(codes))


def _judge(
    held: HeldOut, grid: Sequence[Candidate], plan: Plan, calibrate: bool, margin: float
) -> tuple[int, Floats, Floats]:
    """The winner, and each candidate's temperature and log loss.

    `auto` leaves plain LDA only for a gain of `margin` standard errors.
    """
    temperatures = np.ones(len(grid))
    plain = grid.index(PLAIN_LDA) if plan.method == "auto" and PLAIN_LDA in grid else None
    # Plain LDA is spared the smoothing: only mistakes that it really made count against it.
    phantoms = held.phantoms * (np.arange(len(grid)) != plain)
    smoothed = held.losses(temperatures) + phantoms[:, None]
    if calibrate:
        fitted = held.temperatures()
        tempered = held.losses(fitted) + (held.phantoms / fitted)[:, None]
        for c in range(len(grid)):
            errors = margin if c == plain else 1
            if plan.options.calibration == "on" or held.clearly_lower(
                tempered[c], smoothed[c], errors
            ):
                temperatures[c], smoothed[c] = fitted[c], tempered[c]
                phantoms[c] = held.phantoms[c]
    means = smoothed @ held.shares
    best = int(means.argmin())
    # Folds have fewer rows than the final fit, so a near tie goes to the next lower shrinkage.
    lower = grid[best - 1]._replace(shrinkage=grid[best].shrinkage) == grid[best]
    if best and lower and means[best - 1] < 1.01 * means[best]:
        best -= 1
    if plain is not None and not held.clearly_lower(smoothed[best], smoothed[plain], margin):
        best = plain
    return best, temperatures, (means - phantoms / temperatures).clip(min=0)


def _held_out_scores(
    folds: Folds, plan: Plan, grid: Sequence[Candidate], limit: int
) -> Iterator[tuple[Floats, Floats, Ints, Floats]]:
    """For each fold: log-likelihoods (C, K, m), own-class distances (C, m), codes and weights."""
    sample = folds.thinned(limit, plan.options.seed)
    for training, held in folds.splits(INNER_FOLDS):
        if not len(test := _mostly_complete(replace(sample, parts=held.parts).data())):
            continue
        try:
            parts = [
                _score_fold(training.prepare(plan, sharpness), plan, list(group), test)
                for sharpness, group in groupby(grid, lambda candidate: candidate.sharpness)
            ]
        except SeparatrixError, np.linalg.LinAlgError:
            continue  # These few rows support no model; the other folds may.
        log_likelihoods, distances = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        rows = np.arange(len(test))
        # A row whose class had no training rows says nothing about any candidate.
        known = ~np.isneginf(log_likelihoods[:, test.codes, rows]).any(axis=0)
        if known.any():
            own = distances[:, test.codes, rows]
            yield (
                log_likelihoods[:, :, known],
                own[:, known],
                test.codes[known],
                test.frequencies[known],
            )


def _mostly_complete(test: Dataset) -> Dataset:
    """The complete rows, if they are most: a grid cannot integrate gaps out, only fill them."""
    if is_sparse(test.x):
        return test
    complete = np.flatnonzero(~np.isnan(test.x).any(axis=1))
    return test.take(complete) if len(test) > len(complete) >= len(test) / 2 else test


@np.errstate(over="ignore", invalid="ignore")
def _score_fold(
    prepared: Prepared, plan: Plan, grid: Sequence[Candidate], test: Dataset
) -> tuple[Floats, Floats]:
    family, present = family_of(prepared, plan)
    x = replay(prepared.steps, test.x)
    if not is_sparse(x) and np.isnan(x).any():
        x = steady_head(prepared.moments).filled(np.asarray(x, dtype=np.float64))
    estimators = [estimator_of(candidate, prepared, plan) for candidate in grid]
    log_likelihoods, distances = np.full((2, len(grid), len(test.classes), len(test)), -np.inf)
    log_likelihoods[:, present], distances[:, present] = grid_scores(family, x, estimators)
    return log_likelihoods, distances
