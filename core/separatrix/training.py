"""Train a model: fit it, validate it, and look at its rows while they are still at hand."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.checks import split_options
from separatrix.data.arrays import LARGEST, Floats, is_sparse
from separatrix.data.copies import with_copies_grouped
from separatrix.data.dataset import Dataset
from separatrix.data.folds import Folds
from separatrix.data.inputs import Extent, Inputs
from separatrix.data.sample import RowSample, Sample, require_two_classes
from separatrix.decision.rule import Rule
from separatrix.diagnostics.rows import diagnose
from separatrix.errors import Notice, SeparatrixError, listed, needs_rows
from separatrix.fitting import Fitted, fit_pipeline
from separatrix.model import Model
from separatrix.plan import Plan, check_shape, resolve
from separatrix.tuning.choice import tune
from separatrix.validation.schemes import wants_folds
from separatrix.validation.validate import Validation, validate

Progress = Callable[[float, str], None]
"""Told the share of the work that is done, and what is being done now."""
HELD_OUT_DISTANCES = 2_000


def fit(
    x: Any,
    labels: Any,
    *,
    features: Sequence[str] | None = None,
    weights: Any = None,
    groups: Any = None,
    **options: Any,
) -> Model:
    """Train on (n, p) rows, dense or sparse, under any `TrainingOptions` and `DecisionOptions`.

    Whole `weights` are frequencies, and others relative. Rows of one of `groups` share a fold.

    >>> model = fit([[0], [1], [2], [2], [4], [6], [8], [10]], list("aaabbbbb"), method="lda")
    >>> model.predict([[5]]).labels.tolist()
    ['b']
    >>> model.predict([[5]], priors={"a": 0.9}).labels.tolist()
    ['a']
    """
    if features is None and hasattr(x, "columns"):
        features = x.columns
    data, names = Dataset.labelled(x, labels, features=features, weights=weights, groups=groups)
    return train(data, options, names)


def train(
    source: Dataset | Folds,
    options: dict[str, Any],
    labels: NDArray[Any] | None = None,
    progress: Progress = lambda share, stage: None,
) -> Model:
    """`fit`, for rows that are already coded, or for the folds of a `Summary`."""
    given, decision = split_options(options)
    plan = resolve(given)
    sample, extent, copies = _sample(source, plan, decision)
    classes = sample.rows.classes

    progress(0.0, "fitting")
    fitted = fit_pipeline(sample, plan)
    rule = Rule(classes, _shares(fitted, classes)).stored(decision)
    validation, doubts = validate(
        sample, plan, fitted, rule, lambda share: progress(0.3 + 0.6 * share, "validating")
    )
    progress(0.9, "diagnosing")
    diagnostics, flags = diagnose(sample.rows, plan, fitted)

    model = Model(
        np.array(classes, dtype=object) if labels is None else labels,
        fitted.pipeline,
        rule,
        plan.outcome(_chosen(sample.rows, fitted, validation)),
        (*copies, *fitted.notices(classes), *doubts, *flags),
        _held_out_distances(sample, fitted, validation),
        fitted.choice.candidates,
        validation,
        diagnostics,
        extent,
        _own_inputs(sample.rows, fitted),
    )
    if decision:
        model.rehearse()
    return model


def _sample(
    source: Dataset | Folds, plan: Plan, decision: dict[str, Any]
) -> tuple[Sample, Extent, list[Notice]]:
    """The rows as the fit will see them, their extent, and a word on any copies among them."""
    data = source.deal.rows if isinstance(source, Folds) else source
    _refuse_early(data, plan, decision)
    extent, notices = Extent.of(data), list[Notice]()
    data = data.with_weight_kind(plan.options.weight_kind)
    if len(extent.indicators):
        data = replace(data, indicators=frozenset(data.features[j] for j in extent.indicators))
    if plan.is_tuned or plan.validation != "none" or plan.options.calibration == "on":
        data, notices = with_copies_grouped(data)
    if isinstance(source, Folds):
        return replace(source, deal=replace(source.deal, rows=data)), extent, notices
    sample = RowSample(data, plan.scheme)
    return Folds.of(sample) if wants_folds(data, plan) else sample, extent, notices


def _refuse_early(data: Dataset, plan: Plan, decision: dict[str, Any]) -> None:
    require_two_classes(counts := data.counts)
    if data.is_sample and plan.row_options:
        raise needs_rows(plan.row_options)
    shape = len(data), len(data.features), int(np.count_nonzero(counts))
    check_shape(plan, *shape, is_sparse(data.x))
    if decision:
        Rule(data.classes, counts / counts.sum()).stored(decision)


def _own_inputs(data: Dataset, fitted: Fitted) -> Inputs | None:
    if fitted.pipeline.steps or fitted.prepared.sample.observed.rows is not data:
        return Inputs.from_rows(data).counting_groups(data)
    if data.groups is not None:
        return Inputs.from_moments(fitted.pipeline.moments).counting_groups(data)
    return None


def _shares(fitted: Fitted, classes: Sequence[str]) -> Floats:
    if len(fitted.present) < len(classes):
        lost = listed(name for k, name in enumerate(classes) if k not in fitted.present)
        raise SeparatrixError(
            "empty_class",
            f"No row of class {lost} is left once rows are dropped or weighted 0. "
            "Keep some of its rows, or remove the class.",
        )
    return fitted.pipeline.moments.shares


def _chosen(data: Dataset, fitted: Fitted, validation: Validation | None) -> dict[str, Any]:
    """The options that the fit and its validation settled; None if one played no part."""
    pipeline, scheme = fitted.pipeline, validation.summary if validation else None
    calibration = {"calibration": "off" if pipeline.temperature == 1 else "on"}
    return {
        **calibration,
        **{**part.settings for part in (*pipeline.steps, pipeline.head)},
        "temperature": None if pipeline.temperature == 1 else pipeline.temperature,
        "weight_kind": "relative" if data.is_relative else None,
        "validation": scheme["method"] if scheme else "none",
        "folds": scheme and scheme.get("folds"),
        "test_size": scheme and scheme.get("test_size"),
    }


def _held_out_distances(
    sample: Sample, fitted: Fitted, validation: Validation | None
) -> Floats | None:
    """What typicality is ranked against, where no exact distribution applies."""
    geometry, (recipe, _, distances, _, rows, *_) = fitted.pipeline.geometry, fitted.choice
    if geometry.is_textbook:
        return None
    was_measured = rows and geometry is fitted.pipeline.head
    if validation and not was_measured and geometry.covariances.can_factor:
        method = recipe.method if geometry is fitted.pipeline.head else geometry.method
        distances = tune(Folds.of(sample), [recipe._replace(method=method)], "off").distances
    if distances is None:
        return None
    return distances[:: -1 - len(distances) // HELD_OUT_DISTANCES][::-1].clip(max=LARGEST**2)
