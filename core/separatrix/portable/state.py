"""A model is its steps, its moments and a few chosen numbers; the head is derived from them."""

from dataclasses import replace
from typing import Any

import numpy as np

from separatrix.checks import TRAINING_NAMES, split_options
from separatrix.decision.rule import Rule
from separatrix.errors import Notice, SeparatrixError
from separatrix.gaussian.estimator import Estimator, estimate
from separatrix.gaussian.family import Family
from separatrix.gaussian.solvers.iterative import Solution
from separatrix.model import Model
from separatrix.pipeline import Pipeline
from separatrix.portable.literature import from_published, from_summary
from separatrix.portable.parts import read_moments, read_steps, write_moments, write_step
from separatrix.portable.reader import Reader
from separatrix.published import PublishedScore
from separatrix.steps.prepare import replay
from separatrix.validation.scores import Scores
from separatrix.validation.validate import Validation

FORMAT = 1


def to_state(model: Model | PublishedScore) -> dict[str, Any]:
    """All that scoring and updating need, as builtins and arrays. `from_state` reverses it."""
    if isinstance(model, PublishedScore):
        return model.card()["options"] | {"zones": list(model.classes)}
    pipeline, fit = model.pipeline, model.pipeline.fit
    resampled = fit.family.moments is not model.moments
    return {
        "format": FORMAT,
        "classes": list(model.classes),
        "features": list(model.features),
        "options": model.options,
        "defaults": model.rule.as_defaults(),
        "steps": [write_step(step) for step in pipeline.steps],
        "moments": write_moments(model.moments),
        "resampled_moments": write_moments(fit.family.moments) if resampled else None,
        "solution": {
            "iterations": fit.solution.iterations,
            "residual": fit.solution.residual,
            "coefficients": fit.solution.coefficients,
        },
        "temperature": pipeline.temperature,
        "held_out_distances": model.held_out_distances,
        "warnings": [notice._asdict() for notice in model.warnings],
    }


def from_state(document: Any, *, trusted: bool = False) -> Model | PublishedScore:
    """A model from `to_state`, from summary statistics, or from a published score.

    Everything is checked, except that a `trusted` state is spared the costly checks.
    """
    state = Reader(document)
    try:
        with np.errstate(all="ignore"):
            if "format" in state:
                model = _restore(state, check=not trusted)
            elif "coefficients" in state:
                return from_published(state)
            elif "means" in state:
                model = from_summary(state)
            else:
                raise state.fault("The model", "an export, summary statistics or a published score")
            if not trusted:
                _rehearse(model)
    except np.linalg.LinAlgError, OverflowError:
        raise state.fault("The model's numbers", "of a size that can be computed with") from None
    return model


def to_evidence(model: Model | PublishedScore) -> dict[str, Any]:
    """What training learned about the model's quality. It holds row-level data."""
    if isinstance(model, PublishedScore):
        return {}
    validation = model.validation and {
        "summary": model.validation.summary,
        "held_out": _write_scores(model.validation.held_out),
        "fitted": _write_scores(model.validation.fitted),
    }
    return {
        "validation": validation,
        "diagnostics": model.diagnostics,
        "candidates": list(model.candidates),
    }


def with_evidence(
    model: Model | PublishedScore, evidence: dict[str, Any]
) -> Model | PublishedScore:
    """Put back what `to_evidence` took. It is not checked, so it must come from one's own store."""
    if isinstance(model, PublishedScore):
        return model
    validation = (stored := evidence["validation"]) and Validation(
        stored["summary"], _read_scores(stored["held_out"]), _read_scores(stored["fitted"])
    )
    candidates = tuple(evidence["candidates"])
    return replace(
        model, validation=validation, diagnostics=evidence["diagnostics"], candidates=candidates
    )


SCORE_KEYS = ("log_likelihoods", "codes", "weights", "is_sample")


def _write_scores(scores: Scores) -> dict[str, Any]:
    values = scores.log_likelihoods, scores.codes, scores.weights, scores.is_sample
    return dict(zip(SCORE_KEYS, values, strict=True))


def _read_scores(stored: dict[str, Any]) -> Scores:
    return Scores(*(stored[key] for key in SCORE_KEYS))


def _restore(state: Reader, check: bool) -> Model:
    if state.number("format") != FORMAT:
        raise SeparatrixError(
            "unknown_format",
            f"The model has format {state.number('format'):g}, and this release reads format "
            f"{FORMAT}. Upgrade Separatrix.",
        )
    classes, features = state.names("classes", least=2), state.names("features")
    steps, width = read_steps(state, features, check)
    moments = fitted = read_moments(state.child("moments"), len(classes), width, check)
    if "resampled_moments" in state:
        fitted = read_moments(state.child("resampled_moments"), len(classes), width, check)

    given = state.child("options")
    solver = given.text("solver")
    checked = split_options({**given.document, "solver": None if solver == "diagonal" else solver})[
        0
    ]
    options = {name: getattr(checked, name) for name in TRAINING_NAMES} | {"solver": solver}
    estimator = Estimator(
        given.number("pooling", 0, 1),
        given.number("shrinkage", 0, 1),
        given.text("shrinkage_target"),
        checked.divisor,
        solver,
        checked.components,
    )
    solved = state.child("solution")
    solution = Solution(
        solver,
        int(solved.number("iterations", 0)) if "iterations" in solved else None,
        solved.number("residual", 0) if "residual" in solved else None,
        solved.array("coefficients", len(classes), width) if "coefficients" in solved else None,
    )
    family = Family(fitted, estimator.divisor, estimator.target)
    fit = estimate(family, estimator, solution=solution)
    distances = None
    if "held_out_distances" in state:
        distances = np.sort(state.array("held_out_distances", None))
        if len(distances) < 3:
            raise state.fault("held_out_distances", "three or more numbers")

    return Model(
        np.array(classes, dtype=object),
        Pipeline(features, steps, fit, state.number("temperature", 1e-3, 1e15)),
        moments,
        Rule(classes, moments.shares),
        options,
        tuple(
            Notice(line.text("code"), line.text("message")) for line in state.children("warnings")
        ),
        distances,
    ).with_defaults(**state.child("defaults").document)


def _rehearse(model: Model) -> None:
    """Refuse a model that cannot give a finite answer."""
    head, x = model.pipeline.fit.head, np.ones((1, len(model.features)))
    at_means = head.scores(head.origin + head.means)
    if not (model.moments.is_finite and np.isfinite(at_means).all()):
        raise OverflowError
    replay(model.pipeline.steps, x)  # Winsorising fits a model of its own, on first use.
