"""Fold more labelled rows into a model, without the rows that it was trained on."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.data.accumulate import moments_of
from separatrix.data.arrays import is_sparse
from separatrix.data.dataset import Dataset
from separatrix.data.labels import in_class_order
from separatrix.data.moments import Moments, merge
from separatrix.decision.rule import Rule
from separatrix.errors import Notice
from separatrix.gaussian.estimator import estimate
from separatrix.gaussian.family import Family
from separatrix.model import Model, rows_for
from separatrix.steps.impute import without_gaps
from separatrix.steps.prepare import mapped_moments, refuse_unusable, replay


def update(model: Model, x: Any, labels: Any, *, weights: Any = None) -> Model:
    """A new model that has also seen these rows. Steps and tuned values stay as they were."""
    data, names = Dataset.labelled(rows_for(model.features, x), labels, weights=weights)
    return extend(model, data, names)


def extend(model: Model, data: Dataset, labels: NDArray[Any] | None = None) -> Model:
    """Merge the moments of `data`, whose classes are `labels`, into the model's."""
    pipeline, options = model.pipeline, model.options
    data = replace(data, features=model.features)
    refuse_unusable(data)
    for step in pipeline.steps[:1]:
        step.check(data.x, data.features, data.numbers)
    notices: list[Notice] = []
    if options["missing"] in ("drop", "error") and not is_sparse(data.x):
        data, notices = without_gaps(data, options["missing"], options["seed"])

    fresh = {name for name, count in zip(data.classes, data.counts, strict=True) if count}
    classes = in_class_order({*model.classes, *fresh})
    positions = np.array([classes.index(name) for name in model.classes])
    known = dict(zip(data.classes, data.classes if labels is None else labels, strict=True))
    known.update(zip(model.classes, model.labels, strict=True))
    data, by_class = data.with_classes(classes), pipeline.fit.estimator.pooling < 1
    observed = model.moments.recoded(positions, len(classes))
    if pipeline.imputes or is_sparse(data.x):
        added = mapped_moments(data, pipeline.steps, by_class)
    else:
        data = replace(data, x=replay(pipeline.steps, data.x), features=pipeline.head_features)
        data, imputed = without_gaps(data, "chained", options["seed"], observed)
        added, notices = moments_of(data, by_class), notices + imputed

    def merged(old: Moments) -> Moments:
        return merge([old, added]).compact(by_class).centred()

    fitted = observed = merged(observed)
    if pipeline.fit.family.moments is not model.moments:
        fitted = merged(pipeline.fit.family.moments.recoded(positions, len(classes)))
    estimator = pipeline.fit.estimator._replace(solver="auto")
    family = Family(fitted, estimator.divisor, estimator.target)
    fit = estimate(family, estimator)
    rule, changes = _carried_over(model.rule, Rule(classes, observed.shares))
    if model.method != "kernel":
        notices += fit.notices(classes, pipeline.head_features)
    return Model(
        np.array([known[name] for name in classes], dtype=object),
        replace(pipeline, fit=fit),
        observed,
        rule,
        options | {"validation": "none", "folds": None, "solver": fit.solution.solver},
        (*notices, *changes),
        None if fit.is_textbook else model.held_out_distances,
    )


def _carried_over(old: Rule, new: Rule) -> tuple[Rule, list[Notice]]:
    """The old decision options on the new classes. A new class takes its share of the rows."""
    options, changed = old.as_defaults(), []
    if new.classes != old.classes:
        if isinstance(options.get("priors"), dict):
            room = sum(new.shares[new.positions[name]] for name in old.classes)
            kept = dict(zip(old.classes, (room * old.priors[:, 0]).tolist(), strict=True))
            options["priors"] = dict(zip(new.classes, new.shares.tolist(), strict=True)) | kept
            changed.append("the default priors were scaled to make room for it")
        if options.pop("threshold", None):
            changed.append("the default threshold, which needs two classes, was cleared")
    message = f"A class is new, so {' and '.join(changed)}."
    return new.override(options), [Notice("defaults_changed", message)] if changed else []
