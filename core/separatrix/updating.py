"""Fold more labelled rows into a model, without the rows that it was trained on."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.data.arrays import Ints
from separatrix.data.dataset import Dataset
from separatrix.data.labels import in_class_order
from separatrix.data.sample import RowSample, Sample, Scheme
from separatrix.decision.rule import Rule
from separatrix.errors import Notice, SeparatrixError
from separatrix.model import Model, rows_for
from separatrix.protocols import Updates
from separatrix.steps.impute import without_gaps


def update(model: Model, x: Any, labels: Any, *, weights: Any = None) -> Model:
    """A new model that has also seen these rows. Steps and tuned values stay as they were."""
    data, names = Dataset.labelled(rows_for(model.features, x), labels, weights=weights)
    return extend(model, data, names)


def extend(model: Model, data: Dataset, labels: NDArray[Any] | None = None) -> Model:
    """Merge the moments of `data`, whose classes are `labels`, into the model's."""
    pipeline, options = model.pipeline, model.options
    if not isinstance(pipeline.head, Updates):
        raise SeparatrixError(
            "not_updatable", f"method={model.method} cannot take more rows. Train on them all."
        )
    data, dropped = _usable_rows(model, replace(data, features=model.features))
    fresh = {name for name, count in zip(data.classes, data.counts, strict=True) if count}
    classes = in_class_order({*model.classes, *fresh})
    positions = np.array([classes.index(name) for name in model.classes])
    known = dict(zip(data.classes, data.classes if labels is None else labels, strict=True))
    known.update(zip(model.classes, model.labels, strict=True))

    added, imputed = _after_steps(model, data.with_classes(classes), positions)
    moments = model.moments.updated(added, positions)
    head = pipeline.head.updated(added, positions, moments)
    pipeline = replace(pipeline, head=head, moments=moments)
    rule, changes = _carried_over(model.rule, Rule(classes, moments.shares))
    solver = head.settings.get("solver", options["solver"])
    return Model(
        np.array([known[name] for name in classes], dtype=object),
        pipeline,
        rule,
        options | {"validation": "none", "folds": None, "solver": solver},
        (*dropped, *imputed, *pipeline.notices(classes), *changes),
        None if pipeline.geometry.is_textbook else model.held_out_distances,
    )


def _usable_rows(model: Model, data: Dataset) -> tuple[Dataset, list[Notice]]:
    data.refuse_unusable()
    for step in model.pipeline.steps[:1]:
        step.check(data.x, data.features, data.numbers)
    if model.options["missing"] in ("drop", "error"):
        return without_gaps(data, model.options["missing"], model.options["seed"])
    return data, []


def _after_steps(model: Model, data: Dataset, positions: Ints) -> tuple[Sample, list[Notice]]:
    scheme = Scheme(seed=model.options["seed"], by_class=model.method in ("qda", "rda"))
    sample: Sample = RowSample(data, scheme)
    for step in model.pipeline.steps:
        sample = sample.mapped(step)
    if model.pipeline.imputes:
        return sample, []
    known = model.moments.recoded(positions, len(data.classes))
    rows, notices = without_gaps(sample.rows, "chained", scheme.seed, known)
    return RowSample(rows, scheme), notices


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
