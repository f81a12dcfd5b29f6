"""Separatrix as a scikit-learn classifier. It needs the `sklearn` extra."""

from hashlib import sha256
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from separatrix.answer import Answer
from separatrix.data.arrays import Floats, is_sparse
from separatrix.training import fit

INPUT = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


class DiscriminantAnalysis(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    ClassifierMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """The parameters are those of `separatrix.fit`; `options` is a dict of any others.

    `priors` is read at each prediction, so `set_params(priors=...)` needs no refit.
    """

    def __init__(
        self,
        method: str = "lda",
        *,
        shrinkage: float | str | None = None,
        pooling: float | str | None = None,
        divisor: str = "unbiased",
        solver: str = "auto",
        components: int | None = None,
        priors: Any = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.shrinkage = shrinkage
        self.pooling = pooling
        self.divisor = divisor
        self.solver = solver
        self.components = components
        self.priors = priors
        self.options = options

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(
            self, X, y, ensure_min_samples=2, ensure_all_finite="allow-nan", **INPUT
        )
        check_classification_targets(y)
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
            X, y, sample_weight = (values[sample_weight > 0] for values in (X, y, sample_weight))
        self.classes_ = np.unique(y)
        if len(y) < 10 * X.shape[1] and "groups" not in (self.options or {}):
            X, y, sample_weight = _with_repeats_as_weights(X, y, sample_weight)
        own = {
            name: value
            for name, value in self.get_params().items()
            if name not in ("priors", "options")
        }
        options = {"validation": "none", "out_of_range": "score", **own, **(self.options or {})}
        self.model_ = fit(X, y, weights=sample_weight, **options)
        # Text that looks like numbers is ordered by value here, and by code point there.
        self._columns = np.argsort(self.model_.labels, kind="stable")
        self._n_features_out = len(self.model_.axes)
        return self

    def predict(self, X: Any) -> Any:
        return self._answer(X).labels

    def predict_proba(self, X: Any) -> Floats:
        return self._answer(X).posterior[:, self._columns]

    def predict_log_proba(self, X: Any) -> Floats:
        return self._answer(X).log_posterior[:, self._columns]

    def decision_function(self, X: Any) -> Floats:
        scores = self._answer(X).discriminant[:, self._columns]
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def transform(self, X: Any) -> Floats:
        return self._answer(X).canonical

    def _answer(self, X: Any) -> Answer:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, ensure_all_finite="allow-nan", **INPUT)
        priors = self.priors
        if priors is None:
            return self.model_.predict(X)
        if not isinstance(priors, str | dict):
            priors = dict(zip(self.classes_.tolist(), priors, strict=True))
        return self.model_.predict(X, priors=priors)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _with_repeats_as_weights(X: Any, y: Any, weights: Any) -> tuple[Any, Any, Floats]:
    """Distinct rows in a fixed order, so that weights and repeats are tuned on the same folds."""
    if is_sparse(X):
        ends = X.indptr.tolist()
        rows = [X.indices[a:b].tobytes() + X.data[a:b].tobytes() for a, b in pairwise(ends)]
    else:
        rows = [row.tobytes() for row in X]
    keys = [sha256(row + str(label).encode()).digest() for row, label in zip(rows, y, strict=True)]
    _, first, position = np.unique(keys, return_index=True, return_inverse=True)
    return X[first], y[first], np.bincount(position, weights)
