"""A model as builtins and arrays, and back. Each part writes and reads its own."""

from dataclasses import replace
from typing import Any

import numpy as np

from separatrix.checks import split_options
from separatrix.data.arrays import blocks
from separatrix.data.inputs import Extent, Inputs
from separatrix.data.labels import labels_state, restore_labels
from separatrix.data.moments import Moments
from separatrix.data.plain import plain, read_only
from separatrix.data.reader import Reader
from separatrix.decision.rule import Rule
from separatrix.errors import Notice, SeparatrixError
from separatrix.methods import METHODS
from separatrix.model import Model
from separatrix.pipeline import Pipeline
from separatrix.portable.format_1 import from_format_1
from separatrix.portable.literature import from_published, from_summary
from separatrix.protocols import Step
from separatrix.published import PublishedScore
from separatrix.recipe import replay
from separatrix.steps import STEPS
from separatrix.validation.scores import Scores
from separatrix.validation.validate import Validation

FORMAT = 2


def to_state(model: Model | PublishedScore) -> dict[str, Any]:
    """All that scoring and updating need, as builtins and arrays. `from_state` reverses it."""
    if isinstance(model, PublishedScore):
        return model.card()["options"] | {"zones": list(model.classes)}
    pipeline = model.pipeline
    state = {
        "format": FORMAT,
        "classes": list(model.classes),
        "labels": labels_state(model.labels),
        "features": list(model.features),
        "options": model.options,
        "defaults": model.rule.as_defaults(),
        "steps": [step.state() for step in pipeline.steps],
        "moments": model.moments.state(),
        "extent": model.extent and model.extent.state(),
        "inputs": model.own_inputs and model.own_inputs.state(),
        "head": pipeline.head.state(),
        "temperature": pipeline.temperature,
        "held_out_distances": model.held_out_distances,
        "warnings": plain(model.warnings),
    }
    return read_only(state)


def from_state(document: Any, *, trusted: bool = False) -> Model | PublishedScore:
    """A model from `to_state`, from summary statistics, or from a published score.

    Everything is checked, except that a `trusted` state is spared the costly checks.
    """
    state = Reader(document, trusted=trusted)
    try:
        with np.errstate(all="ignore"):
            if "format" in state:
                model = _restore(from_format_1(state) if state.number("format") == 1 else state)
            elif "coefficients" in state:
                return from_published(state)
            elif "means" in state:
                model = from_summary(state)
            else:
                raise state.fault("The model", "an export, summary statistics or a published score")
            if not trusted:
                _refuse_overflow(model)
    except np.linalg.LinAlgError, OverflowError:
        raise state.fault("The model's numbers", "of a size that can be computed with") from None
    return model


def to_evidence(model: Model | PublishedScore) -> dict[str, Any]:
    """What training learned about the model's quality. It holds row-level data."""
    if isinstance(model, PublishedScore):
        return {}
    validation = model.validation and {
        "summary": model.validation.summary,
        "held_out": vars(model.validation.held_out),
        "fitted": vars(model.validation.fitted),
    }
    candidates = list(model.candidates)
    return read_only(
        {"validation": validation, "diagnostics": model.diagnostics, "candidates": candidates}
    )


def with_evidence(
    model: Model | PublishedScore, evidence: dict[str, Any]
) -> Model | PublishedScore:
    """Put back what `to_evidence` took. It is not checked, so it must come from one's own store."""
    if isinstance(model, PublishedScore):
        return model
    validation = (stored := evidence["validation"]) and Validation(
        stored["summary"], Scores(**stored["held_out"]), Scores(**stored["fitted"])
    )
    candidates = tuple(evidence["candidates"])
    return replace(
        model, validation=validation, diagnostics=evidence["diagnostics"], candidates=candidates
    )


def _restore(state: Reader) -> Model:
    if state.number("format") != FORMAT:
        raise SeparatrixError(
            "unknown_format",
            f"The model has format {state.number('format'):g}, and this release reads up to "
            f"{FORMAT}. Upgrade Separatrix.",
        )
    classes, features = state.names("classes", least=2), state.names("features")
    steps, width = _restore_steps(state, features)
    moments = Moments.restore(state.child("moments"), len(classes), width)
    head = METHODS[state.child("head").text("kind", *METHODS)].restore(state.child("head"), moments)
    distances = None
    if "held_out_distances" in state:
        distances = np.sort(state.array("held_out_distances", None))
        if len(distances) < 3:
            raise state.fault("held_out_distances", "three or more numbers")

    return Model(
        restore_labels(state.child("labels"), classes),
        Pipeline(features, steps, head, moments, state.number("temperature", 1e-3, 1e15)),
        Rule(classes, moments.shares),
        vars(split_options(state.child("options").document)[0])
        | {"method": state.child("options").text("method", *METHODS)},
        tuple(
            Notice(line.text("code"), line.text("message")) for line in state.children("warnings")
        ),
        distances,
        extent=Extent.restore(state.child("extent"), len(features)) if "extent" in state else None,
        own_inputs=Inputs.restore(state.child("inputs"), len(classes), len(features))
        if "inputs" in state
        else None,
    ).with_defaults(**state.child("defaults").document)


def _restore_steps(model: Reader, features: tuple[str, ...]) -> tuple[tuple[Step, ...], int]:
    """The steps, and how many features come out of them."""
    steps, remaining = [], list(STEPS)
    for state in model.children("steps"):
        if (kind := state.text("kind", *STEPS)) not in remaining:
            raise model.fault("steps", f"in the order {', '.join(STEPS)}")
        del remaining[: remaining.index(kind) + 1]
        steps.append(STEPS[kind].restore(state, len(features)))
        if not (features := steps[-1].names(features)):
            raise model.fault("steps", "such that some feature is left")
    return tuple(steps), len(features)


def _refuse_overflow(model: Model) -> None:
    pipeline, moments = model.pipeline, model.moments
    means = moments.origin + moments.means
    at_means = (
        score(means[span])
        for span in blocks(len(means), len(means))
        for score in (pipeline.head.log_likelihoods, pipeline.geometry.scores)
    )
    if not (moments.is_finite and all(np.isfinite(scores).all() for scores in at_means)):
        raise OverflowError
    # Winsorising fits a model of its own, on first use.
    replay(pipeline.steps, np.ones((1, len(model.features))))
