"""A linear score from the literature, such as Altman's Z, with the zones that its author gave."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.answer import decided_labels
from separatrix.data.arrays import Floats, Ints, RowNumbers, dense, numbers_of
from separatrix.data.plain import plain, read_only
from separatrix.decision.rule import ABSTAINED, checked_outputs
from separatrix.errors import Notice, SeparatrixError, listed
from separatrix.model import rows_for

OUTPUTS = ("class", "canonical")


@dataclass(frozen=True, eq=False)
class ZoneAnswer:
    labels: NDArray[Any]
    decided: Ints
    canonical: Floats
    """(n, 1): the score; NaN for a row with a missing value."""
    outputs: tuple[str, ...]
    incomplete: Ints
    warnings: list[Notice]
    far_rows = np.empty(0, np.intp)  # A published score comes with no ranges.


@dataclass(frozen=True, eq=False)
class PublishedScore:
    features: tuple[str, ...]
    coefficients: Floats
    intercept: float
    cutoffs: Floats
    """Rising. A score on one belongs to the zone nearer the middle, or else to the higher."""
    classes: tuple[str, ...]
    """The zones, from the lowest scores up."""
    axes = ("LD1",)
    method = "published"
    holds_rows = False

    @cached_property
    def labels(self) -> NDArray[Any]:
        return read_only(np.array(self.classes, dtype=object))

    def predict(self, x: Any, *, row_numbers: RowNumbers = None, **options: Any) -> ZoneAnswer:
        outputs = checked_outputs(options.pop("outputs", None) or OUTPUTS)
        given = [name for name, value in options.items() if value is not None]
        if refused := given + [name for name in outputs if name not in OUTPUTS]:
            raise no_probabilities(listed(refused))
        rows = dense(rows_for(self.features, x))
        with np.errstate(all="ignore"):
            scores = rows @ self.coefficients + self.intercept
        lower, upper = np.array_split(self.cutoffs, 2)
        zones = lower.searchsorted(scores, "right") + upper.searchsorted(scores, "left")
        unscored, warnings = np.flatnonzero(~np.isfinite(scores)), []
        if len(unscored):
            zones[unscored], scores[unscored] = ABSTAINED, np.nan
            numbers = listed(numbers_of(unscored, row_numbers))
            message = f"Row {numbers} lacks a usable value, so it has no score."
            warnings.append(Notice("missing_values", message))
        labels = decided_labels(self.labels, zones)
        return ZoneAnswer(labels, zones, scores[:, None], outputs, unscored, warnings)

    def rehearse(self) -> None:
        self.predict(np.zeros((1, len(self.features))))

    def card(self) -> dict[str, Any]:
        options = {
            "coefficients": dict(zip(self.features, self.coefficients, strict=True)),
            "intercept": self.intercept,
            "cutoffs": self.cutoffs,
        }
        card = {
            "method": self.method,
            "classes": self.classes,
            "features": self.features,
            "holds_rows": False,
        }
        absent = dict.fromkeys(["class_counts", "priors", "validation"])
        return plain(card | absent | {"options": options, "warnings": []})


def no_probabilities(wanted: str) -> SeparatrixError:
    return SeparatrixError(
        "published_score",
        f"A published score implies no probabilities, so it cannot give {wanted}. "
        "Score rows without that, or train a model on labelled rows.",
    )
