"""A trained model, and what can be asked of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.answer import Answer
from separatrix.batch import prevalence_of
from separatrix.data.arrays import Floats, Ints, RowNumbers, Rows, as_rows
from separatrix.data.dataset import Dataset, numbered
from separatrix.data.inputs import Extent, Inputs
from separatrix.data.moments import Moments
from separatrix.data.plain import plain, read_only, whole
from separatrix.decision.prevalence import (
    Prevalence,
)
from separatrix.decision.rule import Rule, safe_log
from separatrix.errors import Notice, SeparatrixError, listed
from separatrix.familiarity import Familiarity
from separatrix.methods.pool.method import PoolHead
from separatrix.methods.pool.words import in_words
from separatrix.pipeline import Pipeline
from separatrix.results import Card, Evaluation, Member
from separatrix.validation.metrics import metrics
from separatrix.validation.scores import Scores
from separatrix.validation.validate import Validation


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Made by `separatrix.fit`. It never changes, so threads may share it."""

    labels: NDArray[Any]
    """The classes, as they were given."""
    pipeline: Pipeline
    rule: Rule
    """The default decision options."""
    options: dict[str, Any]
    """The training options, resolved."""
    warnings: tuple[Notice, ...] = ()
    held_out_distances: Floats | None = None
    candidates: tuple[dict[str, Any], ...] = ()
    validation: Validation | None = None
    diagnostics: dict[str, Any] | None = None
    """What the analysis needs of the rows themselves."""
    extent: Extent | None = None
    own_inputs: Inputs | None = None
    """Kept only where the moments do not describe the rows as they were sent."""

    def __post_init__(self) -> None:
        for name in "labels", "held_out_distances":
            object.__setattr__(self, name, read_only(getattr(self, name)))

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return self.rule.classes

    @cached_property
    def features(self) -> tuple[str, ...]:
        return self.pipeline.features

    @property
    def moments(self) -> Moments:
        return self.pipeline.moments

    @property
    def method(self) -> str:
        return self.options["method"]

    @property
    def members(self) -> list[Member]:
        """The methods whose scores are added up, the weightiest first."""
        head = self.pipeline.head
        return (
            head.shares if isinstance(head, PoolHead) else [Member(method=self.method, weight=1.0)]
        )

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """The names of the canonical scores."""
        return tuple(f"LD{j + 1}" for j in range(len(self.pipeline.geometry.axes.spreads)))

    @cached_property
    def inputs(self) -> Inputs | None:
        """The training rows as they were sent. A version of format 1 with steps may lack this."""
        return self.own_inputs or (
            None if self.pipeline.steps else Inputs.from_moments(self.moments)
        )

    @cached_property
    def familiarity(self) -> Familiarity:
        return Familiarity(self.pipeline, self.inputs, self.extent, self.held_out_distances)

    @property
    def holds_rows(self) -> bool:
        """Whether training rows could be read out of its state."""
        return self.pipeline.holds_rows

    def predict(self, x: Any, *, row_numbers: RowNumbers = None, **options: Any) -> Answer:
        """Score (n, p) rows under any `DecisionOptions`. NaN is a missing value."""
        return Answer(self, rows_for(self.features, x), self.rule.override(options), row_numbers)

    def evaluate(self, x: Any, labels: Any, *, weights: Any = None, **options: Any) -> Evaluation:
        """Metrics on labelled rows, which may lack some classes, under any `DecisionOptions`."""
        data, _ = Dataset.labelled(rows_for(self.features, x), labels, weights=weights)
        return self.evaluate_dataset(data, **options)

    def evaluate_dataset(self, data: Dataset, **options: Any) -> Evaluation:
        return evaluation(*self.judge(data, **options))

    def judge(self, data: Dataset, **options: Any) -> tuple[Answer, Scores]:
        """The answer for labelled rows, and their scores coded against the model's classes."""
        if unknown := [name for name in data.classes if name not in self.rule.positions]:
            raise SeparatrixError(
                "unknown_class",
                f"The label {listed(unknown)} is not one of the model's classes, "
                f"{listed(self.classes)}. Correct those rows or leave them out.",
            )
        answer = self.predict(data.x, row_numbers=data.row_numbers, **options)
        data = data.with_classes(self.classes).with_weight_kind(self.options["weight_kind"])
        return answer, Scores.of(answer.log_likelihood.T, data)

    def prevalence(self, x: Any, *, row_numbers: RowNumbers = None) -> Prevalence:
        """The class shares of unlabelled rows, from the features that are as in training."""
        return prevalence_of(self, rows_for(self.features, x), row_numbers)

    def with_defaults(self, /, **options: Any) -> Model:
        """The same model, with other default `DecisionOptions`, and validated under those."""
        if not options:
            return self
        rule = self.rule.stored(options)
        return replace(
            self, rule=rule, validation=self.validation and self.validation.restated(rule)
        )

    def widened(self, data: Dataset, positions: Ints) -> tuple[Extent | None, Inputs | None]:
        """`extent` and `own_inputs` with more rows, among whose classes ours are at `positions`."""
        inputs = self.own_inputs and self.own_inputs.updated(data, positions, self.moments.counts)
        return self.extent and self.extent.merge(Extent.of(data)), inputs

    def rehearse(self) -> None:
        """Score one row under the default options, so that a model that cannot is refused."""
        row = self.inputs.mean if self.inputs else np.ones(len(self.features))
        self.predict(row[None], **({"priors": None} if self.rule.estimates_priors else {}))

    def card(self) -> Card:
        """What was fitted and how well it validated, as plain data."""
        pipeline, validation = self.pipeline, self.validation.summary if self.validation else None
        card = {
            "method": self.method,
            "summary": in_words(self.members, self.options, validation),
            "members": self.members,
            "holds_rows": self.holds_rows,
            "classes": self.classes,
            "features": self.features,
            "class_counts": dict(zip(self.classes, whole(self.moments.counts), strict=True)),
            "priors": dict(zip(self.classes, self.rule.priors[:, 0], strict=True)),
            "temperature": pipeline.temperature,
            **pipeline.head.card(),
            "options": self.options | self.rule.as_defaults(),
            "candidates": self.candidates,
            "warnings": self.warnings,
        }
        if self.options["select"] != "none":
            card["selected"] = [self.features[j] for j in pipeline.used]
        return plain(card | {"validation": validation})

    def __repr__(self) -> str:
        return (
            f"<Model {self.method}: classes {listed(self.classes)}; {len(self.features)} features>"
        )


def evaluation(answer: Answer, scores: Scores) -> Evaluation:
    found = metrics(scores, answer.rule, answer.decided, safe_log(np.atleast_2d(answer.priors).T))
    return {**found, "warnings": plain(answer.warnings)}


def rows_for(features: Sequence[str], x: Any) -> Rows:
    """Check rows against a model's features. A data frame's columns are matched by name."""
    if type(x) is not np.ndarray and hasattr(x, "columns"):
        names = {str(name): name for name in x.columns}
        if all(feature in names for feature in features):
            x = x[[names[feature] for feature in features]]
        elif tuple(features) != numbered("x", len(features)):
            absent = listed(feature for feature in features if feature not in names)
            raise SeparatrixError("missing_column", f"The table lacks the column {absent}; add it.")
    rows = as_rows(x)
    if rows.shape[1] != len(features) or not rows.shape[0]:
        raise SeparatrixError(
            "wrong_shape",
            f"There are {rows.shape[0]} rows of {rows.shape[1]} values. Give at least one row, "
            f"with the model's {len(features)} features: {listed(features)}.",
        )
    return rows
