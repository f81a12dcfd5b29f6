"""The one fit, which serves training and every validation fold alike."""

from typing import NamedTuple

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.data.dataset import Dataset
from separatrix.data.sample import Sample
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
        calibration = "off" if fixed else plan.options.calibration
        choice = choose(sample, plan.recipes(shared.sample), calibration)
        choice = choice._replace(temperature=fixed or choice.temperature)
    prepared = extended(shared, choice.recipe.steps[len(specs) :])
    usable = prepared.sample.without_empty_classes()
    head, moments = choice.recipe.method.fit(usable), usable.observed.moments
    pipeline = Pipeline(sample.features, prepared.steps, head, moments, choice.temperature)
    return Fitted(pipeline, prepared, choice, prepared.sample.moments.present)
