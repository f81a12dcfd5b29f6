"""Within-class scatter, held as matrices or, when that is smaller, as the centred rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy import scipy.sparse

from separatrix.data.arrays import Floats, Ints, Rows, blocks, dense, grouped, is_sparse
from separatrix.data.reader import Reader, State
from separatrix.errors import SeparatrixError

CLASS_SCATTER_CELLS = 2**21
"""A scatter for each class is kept up to this size, or when the method needs them."""


@dataclass(frozen=True, slots=True, eq=False)
class DenseScatter:
    pooled: Floats
    """(p, p)"""
    by_class: Floats | None
    """(K, p, p)"""

    def diagonal(self) -> Floats:
        return self.pooled.diagonal()

    def column(self, feature: int) -> Floats:
        return self.pooled[feature]

    def select(self, features: Ints) -> DenseScatter:
        if len(features) == len(self.pooled):
            return self
        by_class = None if self.by_class is None else self.by_class[:, features[:, None], features]
        return DenseScatter(self.pooled[features[:, None], features], by_class)

    def dense(self, by_class: bool) -> DenseScatter:
        return self if by_class else DenseScatter(self.pooled, None)

    def times(self, columns: Floats) -> Floats:
        return self.pooled @ columns

    def on_axes(self, axes: Floats) -> Floats | None:
        """Each class's scatter (K, r, r) along (r, p) axes, if it is known."""
        return None if self.by_class is None else axes @ self.by_class @ axes.T

    def spectrum(self, more_rows: Floats, count: int) -> tuple[Floats, Floats]:
        """With `more_rows` added: every eigenvalue, largest first, and the first eigenvectors."""
        values, vectors = np.linalg.eigh(self.pooled + more_rows.T @ more_rows)
        return values[::-1], vectors.T[::-1][:count]

    def state(self) -> State:
        return (
            {"scatter": self.pooled} if self.by_class is None else {"class_scatters": self.by_class}
        )

    @classmethod
    def restore(cls, state: Reader, class_count: int, width: int) -> Self:
        if "class_scatters" not in state:
            return cls(state.covariance("scatter", width, width), None)
        by_class = state.covariance("class_scatters", class_count, width, width)
        return cls(by_class.sum(axis=0), by_class)


@dataclass(frozen=True, eq=False)
class CentredRows:
    """Rows less their class means, times root weights, applied without ever being formed."""

    x: Rows
    codes: Ints
    means: Floats
    root_weights: Floats

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.x[rows], self.codes[rows], self.means, self.root_weights[rows])

    @cached_property
    def membership(self) -> Any:
        entries = (self.root_weights, (self.codes, np.arange(len(self))))
        return scipy.sparse.csr_array(entries, shape=(len(self.means), len(self)))

    def __matmul__(self, columns: Floats) -> Floats:
        return (self.x @ columns - (self.means @ columns)[self.codes]) * self.root_weights[:, None]

    def __rmatmul__(self, mixes: Floats) -> Floats:
        return (mixes * self.root_weights) @ self.x - (self.membership @ mixes.T).T @ self.means

    __array_ufunc__ = None  # Makes NumPy leave `array @ rows` to the method above.

    def gram(self, scale: Floats) -> Floats:
        scaled, means = self.x.multiply(scale).tocsr(), self.means * scale
        mixed = (scaled @ means.T)[:, self.codes]
        products = dense(scaled @ scaled.T) - mixed - mixed.T
        products += (means @ means.T)[np.ix_(self.codes, self.codes)]
        return products * np.outer(self.root_weights, self.root_weights)

    def column_squares(self) -> Floats:
        """Sums of squares (p,) of sparse rows of one class, centred before they are squared."""
        mean, weights, width = self.means[self.codes[0]], self.root_weights**2, self.x.shape[1]
        columns, entry_weights = self.x.indices, weights.repeat(np.diff(self.x.indptr))
        stored = np.bincount(columns, entry_weights * (self.x.data - mean[columns]) ** 2, width)
        zeros = weights.sum() - np.bincount(columns, entry_weights, width)
        return stored + np.where(zeros > 1e-12 * weights.sum(), zeros, 0) * mean**2


@dataclass(frozen=True, eq=False)
class RowScatter:
    """The scatter of class k is F'F, where F holds the rows whose code is k."""

    rows: Any
    """(n, p), sorted by class: an array, or `CentredRows` for sparse data."""
    codes: Ints
    class_count: int

    @cached_property
    def spans(self) -> list[slice]:
        edges = self.codes.searchsorted(np.arange(self.class_count + 1)).tolist()
        return [slice(edges[k], edges[k + 1]) for k in range(self.class_count)]

    @cached_property
    def class_diagonals(self) -> Floats:
        implicit = is_sparse(self.rows)
        squares = np.zeros((self.class_count, (self.rows.x if implicit else self.rows).shape[1]))
        for k, span in enumerate(self.spans):
            if len(part := self.rows[span]):
                squares[k] = (
                    part.column_squares() if implicit else np.einsum("ij,ij->j", part, part)
                )
        return squares

    def diagonal(self) -> Floats:
        return self.class_diagonals.sum(axis=0)

    def column(self, feature: int) -> Floats:
        return self.rows[:, feature] @ self.rows

    def select(self, features: Ints) -> RowScatter:
        return RowScatter(self.rows[:, features], self.codes, self.class_count)

    def dense(self, by_class: bool) -> DenseScatter:
        if not by_class:
            return DenseScatter(self.rows.T @ self.rows, None)
        scatters = np.array([self.rows[span].T @ self.rows[span] for span in self.spans])
        return DenseScatter(scatters.sum(axis=0), scatters)

    def times(self, columns: Floats) -> Floats:
        return ((self.rows @ columns).T @ self.rows).T

    def on_axes(self, axes: Floats) -> Floats:
        scores = self.rows @ axes.T
        return np.array([scores[span].T @ scores[span] for span in self.spans])

    def spectrum(self, more_rows: Floats, count: int) -> tuple[Floats, Floats]:
        rows = np.vstack([self.rows, more_rows])
        values, vectors = np.linalg.eigh(rows @ rows.T)
        lengths = np.sqrt(values[::-1][:count].clip(min=1e-300))
        return values[::-1], vectors.T[::-1][:count] @ rows / lengths[:, None]

    def state(self) -> State:
        if is_sparse(self.rows):
            raise SeparatrixError(
                "sparse_model", "A model of large sparse data has no portable form; pickle it."
            )
        return {"centred_rows": self.rows, "row_classes": self.codes}

    @classmethod
    def restore(cls, state: Reader, class_count: int, width: int) -> Self:
        rows = state.array("centred_rows", None, width)
        return cls(rows, state.positions("row_classes", class_count, len(rows)), class_count)

    @classmethod
    def sorting(cls, rows: Floats, codes: Ints, class_count: int) -> Self:
        order = np.concatenate(grouped(codes, class_count))
        return cls(rows[order], codes[order], class_count)


class DiagonalScatter(RowScatter):
    """Wide data that keeps no rows: only each class's sums of squares, as one row of roots."""

    @classmethod
    def of(cls, class_diagonals: Floats) -> Self:
        return cls(np.sqrt(class_diagonals), np.arange(len(class_diagonals)), len(class_diagonals))

    def dense(self, by_class: bool) -> DenseScatter:
        return DenseScatter(np.diag(self.diagonal()), None)

    def on_axes(self, axes: Floats) -> Floats:
        return (axes * self.class_diagonals[:, None]) @ axes.T

    def state(self) -> State:
        return {"class_diagonals": self.class_diagonals}

    @classmethod
    def restore(cls, state: Reader, class_count: int, width: int) -> Self:
        return cls.of(state.array("class_diagonals", class_count, width).clip(min=0))


Scatter = DenseScatter | RowScatter


def gram(rows: Floats | CentredRows, scale: Floats) -> Floats:
    """Inner products (n, n) of the rows, once each column is multiplied by its `scale`."""
    if isinstance(rows, CentredRows):
        return rows.gram(scale)
    products = np.zeros((len(rows), len(rows)))
    for columns in blocks(len(scale), len(rows), least=2048):
        scaled = rows[:, columns] * scale[columns]
        products += scaled @ scaled.T
    return products
