"""What every part of the analysis starts from."""

from functools import cached_property
from typing import Any

import numpy as np

from separatrix.data.arrays import Floats
from separatrix.data.moments import Moments
from separatrix.data.reader import Reader
from separatrix.data.scatter import DenseScatter
from separatrix.decision.rule import Rule
from separatrix.errors import SeparatrixError
from separatrix.methods.gaussian.method import reference_lda
from separatrix.model import Model


class NotApplicableError(Exception):
    """This part cannot be computed; the message says why."""


class Study:
    def __init__(self, model: Model, moments: Moments | None = None) -> None:
        self.model, self.moments = model, moments or model.moments
        self.classes, self.features = model.classes, model.pipeline.head_features
        self.is_opaque, self.geometry = model.pipeline.is_opaque, model.pipeline.geometry
        self.lda = reference_lda(self.moments, self.geometry, shrunk=self.is_opaque)
        self.covariances, self.axes = self.lda.covariances, self.lda.axes
        self.kept = self.covariances.kept
        self.between_df, self.within_df = len(self.classes) - 1, self.moments.within_df

    @cached_property
    def tested(self) -> Study:
        """The study that tests of significance rest on. It differs after imputation or grouping."""
        if self.model.options["select"] == "sparse" or self.model.method == "pls":
            raise NotApplicableError(
                "These features were chosen for how well they part these very rows, so a test "
                "would find a difference even in noise. Judge the model by its validation."
            )
        state = (self.model.diagnostics or {}).get("independent")
        if state is None or self.moments is not self.model.moments:
            return self
        try:
            return Study(
                self.model, Moments.restore(Reader(state, trusted=True), *self.means.shape)
            )
        except SeparatrixError:
            raise NotApplicableError("There are too few groups to test anything.") from None

    @cached_property
    def means(self) -> Floats:
        return self.moments.origin + self.moments.means

    @cached_property
    def grand_mean(self) -> Floats:
        return self.moments.origin + self.moments.centre

    @cached_property
    def eigenvalues(self) -> Floats:
        """Of the inverse within scatter times the between scatter."""
        return self.axes.spreads / self.covariances.pooled_divisor

    @property
    def is_the_model(self) -> bool:
        """Whether the model decides by the LDA that is studied, and not by a variant of it."""
        own, studied = self.geometry, self.lda
        same = (own.method.pooling, own.method.shrinkage) == (1, studied.method.shrinkage)
        return same and own is self.model.pipeline.head and own.covariances is self.covariances

    def evidence_needed(self, rule: Rule) -> float:
        """Of two classes: the log-likelihood ratio above which the rule decides the first."""
        odds: float = 1
        if rule.costs is not None:
            true = np.arange(2)
            regrets = rule.costs.of(true, 1 - true) - rule.costs.of(true, true)
            odds = regrets[1] / regrets[0] if (regrets > 0).all() else np.nan
        elif rule.threshold is not None:
            k, posterior = rule.threshold
            odds = (np.float64(posterior) / (1 - posterior)) ** (1 - 2 * k)
        temperature = self.model.pipeline.temperature if self.is_the_model else 1
        return temperature * (np.log(odds) + rule.log_priors[1, 0] - rule.log_priors[0, 0])

    def by_class(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.classes, values, strict=True))

    def require_features(self) -> None:
        if self.is_opaque:
            raise NotApplicableError(
                "A kernel model works in a space of its own, not in the features."
            )
        if self.moments.means.size > 2**21:
            raise NotApplicableError("There are too many features and classes to list.")

    def require_full_rank(self) -> DenseScatter:
        """The scatter of the kept features, if the classical tests apply to it."""
        self.require_features()
        covariances = self.covariances
        if not covariances.has_plain_form or not isinstance(covariances.scatter, DenseScatter):
            raise NotApplicableError(
                "There are more features than the rows can span, so this does not apply. "
                "Train with pca_components or select=stepwise to get it for fewer."
            )
        if covariances.columns.floors.any():
            raise NotApplicableError(
                "A feature separates the classes perfectly, so the within-class scatter is "
                "singular. Exclude the feature that the card's warning names."
            )
        return covariances.scatter

    def diagnostic(self, name: str) -> Any:
        if name not in (self.model.diagnostics or {}):
            raise NotApplicableError(
                "This needs the training rows, which are not kept: the version was imported, "
                "updated or trained with validation=none. Train it with validation."
            )
        return (self.model.diagnostics or {})[name]

    def spread_over_features(self, values: Floats) -> Floats:
        """Values of the kept features, with NaN for each one that was left out."""
        spread = np.full((len(self.features), *values.shape[1:]), np.nan)
        spread[self.kept] = values
        return spread
