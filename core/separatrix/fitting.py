"""The one fit, which serves training and every validation fold alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.data.dataset import Dataset
from separatrix.data.folds import Folds
from separatrix.data.sample import Sample
from separatrix.errors import Notice
from separatrix.methods.pool.choice import choose_pool
from separatrix.methods.pool.members import can_pool
from separatrix.pipeline import Pipeline
from separatrix.plan import Plan
from separatrix.protocols import Prepared
from separatrix.recipe import extended, prepare
from separatrix.tuning.choice import Choice, choose


class Fitted(NamedTuple):
    pipeline: Pipeline
    prepared: Prepared
    choice: Choice
    present: Ints
    """The codes of the classes that had rows; the pipeline knows only these."""

    def notices(self, classes: Sequence[str]) -> list[Notice]:
        return [*self.prepared.notices, *self.pipeline.notices(classes), *self.choice.notices]

    def log_likelihoods(self, data: Dataset) -> Floats:
        """(K, n) over all of the data's classes; one that had no rows is ruled out."""
        scores = self.pipeline.scores(data.x, data.row_numbers)[0][: len(self.present)]
        if len(self.present) == len(data.classes):
            return scores
        every = np.full((len(data.classes), len(data)), -np.inf)
        every[self.present] = scores
        return every


def fit_pipeline(sample: Sample, plan: Plan, earlier: Choice | None = None) -> Fitted:
    """Learn the steps, choose a recipe unless an `earlier` choice serves, and fit its head."""
    shared, fixed = prepare(sample, specs := plan.shared_steps), plan.options.temperature
    if earlier and (method := earlier.recipe.method.for_fold(shared.sample)):
        choice = earlier._replace(recipe=earlier.recipe._replace(method=method))
    else:
        choice = _choose(sample, shared, plan)
        choice = choice._replace(temperature=fixed or choice.temperature)
    prepared = extended(shared, choice.recipe.steps[len(specs) :])
    usable = prepared.sample.without_empty_classes()
    usable = usable if plan.options.keep_rows else usable.without_rows()
    head, moments = choice.recipe.method.fit(usable), usable.observed.moments
    pipeline = Pipeline(sample.features, prepared.steps, head, moments, choice.temperature)
    return Fitted(pipeline, prepared, choice, prepared.sample.moments.present)


def _choose(sample: Sample, shared: Prepared, plan: Plan) -> Choice:
    options, recipes = plan.options, plan.recipes(shared.sample)
    calibration = "off" if options.temperature else options.calibration
    if not can_pool(options, sample.rows):
        return choose(sample, recipes, calibration)
    # Steps are tuned under the Gaussian models alone, which cost far less than a pool.
    steps = (choose(sample, recipes, calibration).recipe if plan.tunes_steps else recipes[0]).steps
    prepared = extended(shared, steps[len(plan.shared_steps) :]).sample
    return choose_pool(Folds.of(sample), steps, prepared, options)
