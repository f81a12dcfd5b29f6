"""What a model says about some rows."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from separatrix.data.arrays import (
    Floats,
    Ints,
    Mask,
    RowNumbers,
    Rows,
    log_softmax,
    numbers_of,
    softmax,
)
from separatrix.decision.rule import ABSTAINED, Rule, safe_log
from separatrix.errors import Notice, SeparatrixError, listed

if TYPE_CHECKING:
    from separatrix.model import Model

_GAP_CODES = ("missing_values", "empty_rows")


class Answer:
    """Arrays with one row for each row scored, and columns in the order of the model's classes.

    `posterior`, `discriminant` and `canonical` are always computed. The others are computed from
    the rows when first read, unless `outputs` asked for them.
    """

    shifted: tuple[str, ...] | None = None
    """If the priors were estimated, the features that were left out of the estimate."""

    def __init__(self, model: Model, x: Rows, rule: Rule, row_numbers: RowNumbers):
        self._model, self._x, self.rule, self.outputs = model, x, rule, rule.outputs
        self.warnings: list[Notice] = []
        class_count, count = len(rule.classes), x.shape[0]
        scores, gappy = model.pipeline.scores(x, row_numbers)
        self.incomplete: Ints = gappy
        """Positions of the rows that had missing values."""
        self.log_likelihood: Floats = (likelihoods := scores[:class_count]).T
        self.canonical: Floats = scores[class_count:].T
        blank = self._note_gaps(row_numbers) if len(gappy) else gappy
        self.far_rows: Ints = model.familiarity.far_rows(x)
        """Positions of the rows with a value absurdly far beyond what training saw."""

        priors, log_priors = rule.priors, rule.log_priors
        if rule.estimates_priors:
            estimate = model.prevalence(x)
            self.warnings += [one for one in estimate.warnings if one.code != "out_of_range"]
            self.shifted = estimate.shifted
            priors, log_priors = estimate.shares[:, None], safe_log(estimate.shares[:, None])
        elif rule.priors_by_row and priors.shape[1] != count:
            raise SeparatrixError(
                "invalid_priors",
                f"The priors list {priors.shape[1]:,} values for {count:,} rows; give one per row.",
            )
        self.priors: Floats = priors.T if rule.priors_by_row else priors[:, 0]
        """(K,), or (n, K) if they were given by row."""
        discriminant = likelihoods + log_priors
        posterior = softmax(discriminant)
        self.discriminant: Floats = discriminant.T
        self.posterior: Floats = posterior.T
        self.decided: Ints = rule.decide(discriminant, posterior)
        """Each row's position in the classes; -1 where the model abstains."""
        if rule.min_typicality:
            own = self.typicality[np.arange(count), self.decided]
            self.decided[own < rule.min_typicality] = ABSTAINED
        if len(self.far_rows):
            self._note_far_rows(row_numbers)
        if len(blank):
            self.decided[blank] = ABSTAINED
        for name in rule.extra_outputs:
            getattr(self, name)

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The decided labels, as they were given in training; None where the model abstains."""
        return decided_labels(self._model.labels, self.decided)

    @cached_property
    def out_of_range(self) -> Mask:
        return np.isin(np.arange(len(self.decided)), self.far_rows)

    @cached_property
    def confidence(self) -> Floats:
        """The posterior of the decided class; NaN where the model abstains."""
        own = self.posterior[np.arange(len(self.decided)), self.decided]
        return np.where(self.decided == ABSTAINED, np.nan, own)

    @cached_property
    def log_posterior(self) -> Floats:
        return log_softmax(self.discriminant, axis=1)

    @cached_property
    def expected_cost(self) -> Floats:
        return self.rule.expected_costs(self.posterior.T).T

    @cached_property
    def distance(self) -> Floats:
        """Squared Mahalanobis distances."""
        return np.nan_to_num(self._model.pipeline.distances(self._x).T, nan=np.finfo(float).max)

    @cached_property
    def typicality(self) -> Floats:
        return self._model.familiarity.typicality(self._x, self.distance.T).T

    @cached_property
    def contributions(self) -> Floats:
        """(n, K, p + 1): each feature's part of the discriminant, then the rest, with the prior."""
        parts = self._model.pipeline.contributions(self._x)
        rest = self.discriminant.T - parts.sum(axis=1)
        return np.concatenate([parts, rest[:, None]], axis=1).transpose(2, 0, 1)

    def withhold(self, rows: Ints, row_numbers: RowNumbers = None) -> None:
        """Give NaN for these empty rows, and no warning of them: the caller knows their fault."""
        self.warnings = [one for one in self.warnings if one.code not in _GAP_CODES]
        self.incomplete = np.setdiff1d(self.incomplete, rows)
        if len(self.incomplete):
            self._note_gaps(row_numbers)
        for name in set(self.outputs) - {"class"}:
            getattr(self, name)[rows] = np.nan

    def _note_far_rows(self, row_numbers: RowNumbers) -> None:
        rows, abstains = self.far_rows, self.rule.abstains_out_of_range
        columns = listed(self._model.familiarity.far_features(self._x[rows[:1000]]))
        outcome = "so it has no class. Check its units, or use out_of_range=score"
        message = (
            f"Row {listed(numbers_of(rows, row_numbers))} is far beyond what training saw in "
            f"{columns}, {outcome if abstains else 'so its class means little'}."
        )
        self.warnings.append(Notice("out_of_range", message))
        if abstains:
            self.decided[rows] = ABSTAINED

    def _note_gaps(self, row_numbers: RowNumbers) -> Ints:
        """Warn of the rows with gaps, and return those that have no values at all."""
        pipeline, rows = self._model.pipeline, self.incomplete
        numbers = listed(numbers_of(rows, row_numbers))
        missing = np.isnan(self._x[rows][:, pipeline.used])
        columns = listed(pipeline.features[j] for j in pipeline.used[missing.any(axis=0)])
        outcome = "They were imputed." if pipeline.imputes else "Each was scored on what it has."
        message = f"Row {numbers} lacks values in {columns}. {outcome}"
        self.warnings.append(Notice("missing_values", message))
        if (blank := missing.all(axis=1)).any():
            self.log_likelihood[rows[blank]] = self.canonical[rows[blank]] = 0
            numbers = listed(numbers_of(rows[blank], row_numbers))
            message = f"Row {numbers} has no values, so it has no class."
            self.warnings.append(Notice("empty_rows", message))
        return rows[blank]


def decided_labels(labels: NDArray[Any], decided: Ints) -> NDArray[Any]:
    if decided.min() >= 0:
        return labels.take(decided)
    return np.append(labels.astype(object), np.array([None])).take(decided)
