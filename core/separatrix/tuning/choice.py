"""Choose a recipe and a temperature by held-out log loss."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from separatrix.data.arrays import Floats
from separatrix.data.dataset import Dataset
from separatrix.data.folds import Folds
from separatrix.data.sample import Sample
from separatrix.errors import Notice
from separatrix.protocols import Recipe
from separatrix.tuning.calibration import HeldOut
from separatrix.tuning.scoring import held_out_scores


class CrossValidation(NamedTuple):
    folds: Folds
    rows: Dataset
    """The m held-out rows, without their features."""
    log_likelihoods: Floats
    """(K, m)"""
    by_lda: Floats
    """The same under LDA, which is plain if the rows allow."""
    lda_shrinkage: float


class Choice(NamedTuple):
    recipe: Recipe
    temperature: float = 1.0
    distances: Floats | None = None
    """Sorted distances of held-out rows from their own classes."""
    candidates: tuple[dict[str, Any], ...] = ()
    """How each recipe fared."""
    rows: int = 0
    """How many held-out rows the choice rests on."""
    cross_validation: Callable[[], CrossValidation] | None = None
    """Where the folds of tuning can serve validation too, without flattering the choice."""
    notices: tuple[Notice, ...] = ()


def choose(sample: Sample, recipes: Sequence[Recipe], calibration: str) -> Choice:
    if len(recipes) == 1 and calibration != "on":
        return Choice(recipes[0])
    return tune(Folds.of(sample), recipes, calibration)


def tune(folds: Folds, recipes: Sequence[Recipe], calibration: str) -> Choice:
    scores = held_out_scores(folds, recipes)
    if scores is None:
        return Choice(min(recipes, key=lambda recipe: recipe.method.risk))
    recipes = [recipes[c] for c in scores.usable]
    rows, counts = scores.rows, folds.deal.rows.counts
    held = HeldOut.of(scores.log_likelihoods, rows.codes, rows.frequencies, counts / counts.sum())
    # The best of many rivals wins by one standard error through luck alone. So the more rows there
    # are for each feature, and the less the favourite can have overfitted, the more is asked.
    margin = float(np.clip(rows.frequencies.sum() / len(folds.deal.rows.features) / 4, 1, 2.5))
    best, temperatures, losses = _judge(held, recipes, calibration, margin)
    candidates = tuple(
        recipe.describe() | {"temperature": float(temperature), "log_loss": float(loss)}
        for recipe, temperature, loss in zip(recipes, temperatures, losses, strict=True)
    )
    distances = ranked_distances(scores.distances[best])
    return Choice(recipes[best], float(temperatures[best]), distances, candidates, len(rows))


def ranked_distances(distances: Floats) -> Floats | None:
    return np.sort(distances) if len(distances) >= 3 and np.isfinite(distances).all() else None


def _judge(
    held: HeldOut, recipes: Sequence[Recipe], calibration: str, margin: float
) -> tuple[int, Floats, Floats]:
    """The winner, and each recipe's temperature and log loss.

    The favourite is given up only for a gain of `margin` standard errors.
    """
    temperatures = np.ones(len(recipes))
    favourite = next((c for c, recipe in enumerate(recipes) if recipe.method.is_favoured), None)
    # It is spared the smoothing: only mistakes that it really made count against it.
    smoothing = held.smoothing * (np.arange(len(recipes)) != favourite)
    losses = held.losses(temperatures) + smoothing[:, None]
    if calibration != "off":
        fitted = held.temperatures()
        tempered = held.losses(fitted) + (held.smoothing / fitted)[:, None]
        for c in range(len(recipes)):
            errors = margin if c == favourite else 1
            if calibration == "on" or held.clearly_lower(tempered[c], losses[c], errors):
                temperatures[c], losses[c], smoothing[c] = fitted[c], tempered[c], held.smoothing[c]
    means = losses @ held.shares
    best = int(means.argmin())
    # Folds have fewer rows than the final fit, so a near tie goes to the milder neighbour.
    before, winner = recipes[best - 1], recipes[best]
    is_milder = before.steps == winner.steps and before.method.is_milder_than(winner.method)
    if best and is_milder and means[best - 1] < 1.01 * means[best]:
        best -= 1
    if favourite is not None and not held.clearly_lower(losses[best], losses[favourite], margin):
        best = favourite
    return best, temperatures, (means - smoothing / temperatures).clip(min=0)
