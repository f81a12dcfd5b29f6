"""Train a model: fit it, validate it, and look at its rows while they are still at hand."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.checks import split_options
from separatrix.data.arrays import LARGEST, Floats, is_sparse
from separatrix.data.dataset import Dataset
from separatrix.data.folds import Folds
from separatrix.data.sample import RowSample, Sample, require_two_classes
from separatrix.decision.rule import Rule
from separatrix.diagnostics.rows import diagnose
from separatrix.errors import SeparatrixError, listed, needs_rows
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

    `weights` are frequencies, and rows with one value of `groups` stay in one fold.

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
    sample = _checked_sample(source, plan, decision)
    classes = sample.rows.classes

    progress(0.0, "fitting")
    fitted = fit_pipeline(sample, plan)
    rule = Rule(classes, _shares(fitted, classes)).stored(decision)
    validation, doubts = validate(
        sample, plan, fitted, rule, lambda share: progress(0.3 + 0.6 * share, "validating")
    )
    progress(0.9, "diagnosing")
    diagnostics, flags = diagnose(plan, fitted)

    model = Model(
        np.array(classes, dtype=object) if labels is None else labels,
        fitted.pipeline,
        rule,
        plan.outcome(_chosen(fitted, validation)),
        (*fitted.prepared.notices, *fitted.pipeline.notices(classes), *doubts, *flags),
        _held_out_distances(sample, fitted, validation),
        fitted.choice.candidates,
        validation,
        diagnostics,
    )
    if decision:
        model.rehearse()
    return model


def _checked_sample(source: Dataset | Folds, plan: Plan, decision: dict[str, Any]) -> Sample:
    """Refuse what cannot work before any work is done."""
    sample = source if isinstance(source, Folds) else RowSample(source, plan.scheme)
    data, counts = sample.rows, sample.rows.counts
    require_two_classes(counts)
    if data.is_sample and plan.row_options:
        raise needs_rows(plan.row_options)
    shape = len(data), len(data.features), int(np.count_nonzero(counts))
    check_shape(plan, *shape, is_sparse(data.x))
    if decision:
        Rule(data.classes, counts / counts.sum()).stored(decision)
    return Folds.of(sample) if wants_folds(data, plan) else sample


def _shares(fitted: Fitted, classes: Sequence[str]) -> Floats:
    if len(fitted.present) < len(classes):
        lost = listed(name for k, name in enumerate(classes) if k not in fitted.present)
        raise SeparatrixError(
            "empty_class",
            f"No row of class {lost} is left once rows are dropped or weighted 0. "
            "Keep some of its rows, or remove the class.",
        )
    return fitted.pipeline.moments.shares


def _chosen(fitted: Fitted, validation: Validation | None) -> dict[str, Any]:
    """The options that the fit and its validation settled; None if one played no part."""
    pipeline, scheme = fitted.pipeline, validation.summary if validation else None
    return {**part.settings for part in (*pipeline.steps, pipeline.head)} | {
        "calibration": "off" if pipeline.temperature == 1 else "on",
        "temperature": None if pipeline.temperature == 1 else pipeline.temperature,
        "validation": scheme["method"] if scheme else "none",
        "folds": scheme and scheme.get("folds"),
        "test_size": scheme and scheme.get("test_size"),
    }


def _held_out_distances(
    sample: Sample, fitted: Fitted, validation: Validation | None
) -> Floats | None:
    """What typicality is ranked against, where no exact distribution applies."""
    geometry, (recipe, _, distances, _, rows) = fitted.pipeline.geometry, fitted.choice
    if geometry.is_textbook:
        return None
    was_measured = rows and geometry is fitted.pipeline.head
    if validation and not was_measured and geometry.covariances.can_factor:
        method = recipe.method if geometry is fitted.pipeline.head else geometry.method
        distances = tune(Folds.of(sample), [recipe._replace(method=method)], "off").distances
    if distances is None:
        return None
    return distances[:: -1 - len(distances) // HELD_OUT_DISTANCES][::-1].clip(max=LARGEST**2)
