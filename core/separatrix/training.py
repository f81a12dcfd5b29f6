"""Train a model: fit it, validate it, and look at its rows while they are still at hand."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.checks import TRAINING_NAMES, split_options
from separatrix.data.arrays import is_sparse
from separatrix.data.dataset import Dataset
from separatrix.decision.rule import Rule
from separatrix.diagnostics.rows import diagnose
from separatrix.errors import Notice, SeparatrixError, listed
from separatrix.fitting.fit import Fitted, fit_pipeline
from separatrix.fitting.folds import Folds
from separatrix.fitting.tuning import tune
from separatrix.model import Model
from separatrix.plan import Plan, check_shape, resolve
from separatrix.steps.kernel import KernelMap
from separatrix.steps.prepare import require_two_classes
from separatrix.validation.schemes import wants_folds
from separatrix.validation.validate import validate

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


def plan_for(options: dict[str, Any]) -> Plan:
    """Check training options, alone and together, without needing any rows."""
    return resolve(split_options(options)[0])


def train(
    source: Dataset | Folds,
    options: dict[str, Any],
    labels: NDArray[Any] | None = None,
    progress: Progress = lambda share, stage: None,
) -> Model:
    """`fit`, for rows that are already coded, or for the folds of a `Summary`."""
    training_options, decision_options = split_options(options)
    plan = resolve(training_options)
    data = source.rows if isinstance(source, Folds) else source
    counts = data.counts
    require_two_classes(counts)
    check_shape(
        plan, len(data), len(data.features), int(np.count_nonzero(counts)), is_sparse(data.x)
    )
    if decision_options:  # A bad one is refused before any work is done.
        Rule(data.classes, counts / counts.sum()).override(decision_options).as_defaults()

    progress(0.0, "fitting")
    if isinstance(source, Dataset) and wants_folds(data, plan):
        source = Folds.of(data, plan)
    fitted = fit_pipeline(source, plan, final=True)
    moments = fitted.prepared.observed
    if len(fitted.present) < len(data.classes):
        lost = listed(data.classes[k] for k in np.flatnonzero(moments.counts == 0))
        raise SeparatrixError(
            "empty_class",
            f"No row of class {lost} is left once rows are dropped or weighted 0. "
            "Keep some of its rows, or remove the class.",
        )
    rule = Rule(data.classes, moments.shares).override(decision_options)
    notices = _notices(fitted, plan, data)

    validation, distances = None, fitted.choice.distances
    if plan.validation != "none":
        validation, found = validate(
            source, plan, fitted, rule, lambda share: progress(0.3 + 0.6 * share, "validating")
        )
        notices += found
    if fitted.pipeline.fit.is_textbook and not plan.kernel:
        distances = None
    elif validation and not fitted.choice.rows and fitted.pipeline.fit.family.pooled.can_factor:
        folds = source if isinstance(source, Folds) else Folds.of(data, plan)
        distances = tune(folds, plan, [fitted.choice.candidate], calibrate=False).distances
    if distances is not None:
        distances = distances[:: -1 - len(distances) // HELD_OUT_DISTANCES][::-1].copy()

    progress(0.9, "diagnosing")
    diagnostics, found = diagnose(data, plan, fitted)
    return Model(
        np.array(data.classes, dtype=object) if labels is None else labels,
        fitted.pipeline,
        moments,
        rule,
        _resolved(plan, fitted, validation.summary if validation else {}),
        (*notices, *found),
        distances,
        fitted.choice.table,
        validation,
        diagnostics,
    )


def _notices(fitted: Fitted, plan: Plan, data: Dataset) -> list[Notice]:
    pipeline, notices = fitted.pipeline, list(fitted.prepared.notices)
    fit = pipeline.fit
    if plan.kernel:  # Its features are its own, so what happened to them is nobody's concern.
        return notices
    notices += fit.notices(data.classes, pipeline.head_features)
    if fit.family.too_few_rows and not plan.options.shrinkage:
        message = (
            f"{fit.family.moments.total:,.0f} rows are too few for {len(fit.family.kept):,} "
            f"features, so the covariance was shrunk: cross-validation chose "
            f"shrinkage={fit.estimator.shrinkage:g}."
        )
        notices.append(Notice("too_few_rows", message))
    return notices


def _resolved(plan: Plan, fitted: Fitted, scheme: dict[str, Any]) -> dict[str, Any]:
    """The options with every choice filled in; those that played no part are None."""
    pipeline = fitted.pipeline
    options = {name: getattr(plan.options, name) for name in TRAINING_NAMES}
    options.update(
        method=fitted.choice.candidate.method if plan.method == "auto" else plan.method,
        shrinkage=pipeline.fit.estimator.shrinkage,
        shrinkage_target=plan.target,
        pooling=pipeline.fit.estimator.pooling,
        solver=pipeline.fit.solution.solver,
        transform=plan.transform,
        outliers=plan.options.outliers or "flag",
        calibration="off" if pipeline.temperature == 1 else "on",
        validation=scheme.get("method", "none"),
        folds=scheme.get("folds"),
        test_size=scheme.get("test_size"),
    )
    if plan.stepwise:
        options["p_to_enter"], options["p_to_remove"] = plan.stepwise
    if kernel := pipeline.step(KernelMap):
        options.update(
            kernel=kernel.kind, kernel_gamma=kernel.gamma, landmarks=len(kernel.landmarks)
        )
        if kernel.kind == "polynomial":
            options.update(degree=kernel.degree, coef0=kernel.coef0)
    return options
