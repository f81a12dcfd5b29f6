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
from separatrix.steps.outliers import Outliers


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
    data = replace(data, features=model.features, indicators=model.familiarity.indicators)
    data, dropped = _usable_rows(model, data.with_weight_kind(options["weight_kind"]))
    fresh = {name for name, count in zip(data.classes, data.counts, strict=True) if count}
    classes = in_class_order({*model.classes, *fresh})
    positions = np.array([classes.index(name) for name in model.classes])
    known = dict(zip(data.classes, data.classes if labels is None else labels, strict=True))
    known.update(zip(model.classes, model.labels, strict=True))

    data = data.with_classes(classes)
    extent, inputs = model.widened(data, positions)
    added, changed = _after_steps(model, data, positions)
    moments = model.moments.updated(added, positions)
    head = pipeline.head.updated(added, positions, moments)
    pipeline = replace(pipeline, head=head, moments=moments)
    rule, changes = _carried_over(model.rule, Rule(classes, moments.shares))
    solver = head.settings.get("solver", options["solver"])
    return Model(
        _in_common_type([known[name] for name in classes], model.labels, labels),
        pipeline,
        rule,
        options | {"validation": "none", "folds": None, "solver": solver},
        (*dropped, *changed, *pipeline.notices(classes), *changes),
        None if pipeline.geometry.is_textbook else model.held_out_distances,
        extent=extent,
        own_inputs=inputs,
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
    known, notices = model.moments.recoded(positions, len(data.classes)), list[Notice]()
    if not model.pipeline.imputes:
        rows, notices = without_gaps(sample.rows, "chained", scheme.seed, known)
        sample = RowSample(rows, scheme)
    if model.options["outliers"] != "drop":
        return sample, notices
    if model.pipeline.head_features != model.features:
        raise SeparatrixError(
            "not_updatable",
            "outliers=drop judges rows on all their features, whose moments this model no longer "
            "has after selection, PCA or a kernel. Train on all the rows instead.",
        )
    screened = Outliers("drop", model.method == "qda").fit(sample, known)
    return screened.sample, [*notices, *screened.notices]


def _in_common_type(values: list[Any], old: NDArray[Any], new: NDArray[Any] | None) -> NDArray[Any]:
    """Labels keep their type, unless a new class has one of another kind."""
    if len(values) == len(old):
        return old
    is_alike = new is not None and new.dtype.kind == old.dtype.kind
    return np.array(values, np.result_type(old, new) if is_alike else object)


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
