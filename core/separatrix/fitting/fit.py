"""The one fit, which serves training, every validation fold and the bootstrap alike."""

from dataclasses import dataclass

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.data.dataset import Dataset
from separatrix.fitting.candidates import candidates
from separatrix.fitting.folds import Folds
from separatrix.fitting.tuning import Choice, estimator_of, family_of, tune
from separatrix.gaussian.estimator import estimate
from separatrix.pipeline import Pipeline
from separatrix.plan import Plan
from separatrix.steps.prepare import Prepared, prepare


@dataclass(frozen=True, slots=True, eq=False)
class Fitted:
    pipeline: Pipeline
    prepared: Prepared
    choice: Choice
    present: Ints
    """The codes of the classes that had rows; the pipeline knows only these."""

    def log_likelihoods(self, data: Dataset) -> Floats:
        """(K, n) over all of the data's classes; one that had no rows is ruled out."""
        scores = self.pipeline.scores(data.x, data.row_numbers)[0][: len(self.present)]
        if len(self.present) == len(data.classes):
            return scores
        every = np.full((len(data.classes), len(data)), -np.inf)
        every[self.present] = scores
        return every


def fit_pipeline(
    source: Dataset | Folds, plan: Plan, choice: Choice | None = None, final: bool = False
) -> Fitted:
    """Tune if the plan or the shape calls for it and no `choice` is given, then fit all the rows.

    Only the `final` fit uses the solver asked for, since a solver never changes the answer.
    """

    def prepared_at(sharpness: float) -> Prepared:
        if isinstance(source, Folds):
            return source.prepare(plan, sharpness)
        return prepare(source, plan, sharpness)

    family = None
    if not plan.kernel:
        family, present = family_of(prepared := prepared_at(1.0), plan)
    if choice is None or (family and family.too_few_rows and choice.candidate.shrinkage == 0):
        grid, calibration = candidates(plan, family), plan.options.calibration
        choice = Choice(grid[0])
        if len(grid) > 1 or calibration == "on":
            folds = source if isinstance(source, Folds) else Folds.of(source, plan)
            choice = tune(folds, plan, grid, calibrate=calibration != "off")
    if family is None:
        family, present = family_of(prepared := prepared_at(choice.candidate.sharpness), plan)

    data = source.rows if isinstance(source, Folds) else source
    estimator = estimator_of(choice.candidate, prepared, plan)
    rows = None
    if final and plan.options.solver != "auto":
        estimator = estimator._replace(solver=plan.options.solver)
        if not plan.kernel and prepared.moments is prepared.observed:
            rows = prepared.rows or (None if data.is_sample else data)
    fit = estimate(family, estimator, rows if len(present) == len(data.classes) else None)
    return Fitted(
        Pipeline(data.features, prepared.steps, fit, choice.temperature), prepared, choice, present
    )
