"""Weights, means and centred scatter by class: all that a Gaussian model needs of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from separatrix.data.arrays import LARGEST, Floats, Ints, is_sparse
from separatrix.data.reader import Reader, State
from separatrix.data.scatter import (
    CLASS_SCATTER_CELLS,
    DenseScatter,
    DiagonalScatter,
    RowScatter,
    Scatter,
)
from separatrix.errors import SeparatrixError

if TYPE_CHECKING:
    from separatrix.data.sample import Sample


@dataclass(slots=True, eq=False)
class Moments:
    """Statistics of K classes in p features. A class with no rows has a count of zero."""

    origin: Floats
    """(p,), a point among the data. Means are kept relative to it, so an offset costs no digits."""
    counts: Floats
    """(K,)"""
    means: Floats
    """(K, p), less `origin`."""
    scatter: Scatter
    total: float = field(init=False)
    shares: Floats = field(init=False)
    centre: Floats = field(init=False)
    """The mean of all rows, less `origin`."""
    within_df: float = field(init=False)

    def __post_init__(self) -> None:
        self.total = sum(self.counts.tolist())
        self.shares = self.counts / (self.total or 1)
        self.centre = self.shares @ self.means
        self.within_df = self.total - int(np.count_nonzero(self.counts))
        for array in self.origin, self.counts, self.means, self.shares, self.centre:
            array.setflags(write=False)

    @property
    def between_rows(self) -> Floats:
        """(K, p), whose cross-product is the between-class scatter."""
        return np.sqrt(self.counts)[:, None] * (self.means - self.centre)

    @property
    def is_finite(self) -> bool:
        """A gap, an infinity or a value far past `LARGEST` in any row shows in these sums."""
        squares = float(np.vdot(self.origin, self.origin)) + float(np.vdot(self.means, self.means))
        return squares + sum(self.scatter.diagonal().tolist()) < 1e30 * LARGEST**2

    @property
    def has_class_scatter(self) -> bool:
        return isinstance(self.scatter, RowScatter) or self.scatter.by_class is not None

    @property
    def holds_rows(self) -> bool:
        return isinstance(self.scatter, RowScatter) and not self.is_diagonal

    @property
    def is_diagonal(self) -> bool:
        return isinstance(self.scatter, DiagonalScatter)

    def without_rows(self) -> Self:
        """The scatter of wide data is its rows, so only the variances can be kept."""
        if not isinstance(self.scatter, RowScatter):
            return self
        return replace(self, scatter=DiagonalScatter.of(self.scatter.class_diagonals))

    @property
    def present(self) -> Ints:
        """The codes of the classes that have rows."""
        return self.counts.nonzero()[0]

    def without_empty_classes(self) -> Self:
        if len(self.present) == len(self.counts):
            return self
        positions = np.where(self.counts > 0, (self.counts > 0).cumsum() - 1, -1)
        return self.recoded(positions, len(self.present))

    def centred(self) -> Self:
        """The same moments about their mean, so that `origin` gives away no single row."""
        origin = self.origin + self.centre
        return type(self)(origin, self.counts, self.means + (self.origin - origin), self.scatter)

    def select(self, features: Ints) -> Self:
        scatter = self.scatter.select(features)
        return type(self)(self.origin[features], self.counts, self.means[:, features], scatter)

    def recoded(self, positions: Ints, class_count: int) -> Self:
        """Move class k to `positions[k]` among `class_count` classes; -1 drops an empty one."""
        kept = positions >= 0

        def moved(values: Floats) -> Floats:
            placed = np.zeros((class_count, *values.shape[1:]))
            placed[positions[kept]] = values[kept]
            return placed

        scatter = self.scatter
        if isinstance(scatter, DenseScatter):
            by_class = None if scatter.by_class is None else moved(scatter.by_class)
            scatter = DenseScatter(scatter.pooled, by_class)
        elif (np.diff(positions[kept]) > 0).all():
            scatter = RowScatter(scatter.rows, positions[scatter.codes], class_count)
        else:
            scatter = RowScatter.sorting(scatter.rows, positions[scatter.codes], class_count)
        return type(self)(self.origin, moved(self.counts), moved(self.means), scatter)

    def compact(self, by_class: bool) -> Self:
        """Trade rows for matrices once those are smaller; drop class scatter that grew too dear."""
        by_class = by_class or class_scatter_is_affordable(*self.means.shape)
        if isinstance(self.scatter, RowScatter) and len(self.scatter.codes) <= len(self.origin):
            return self
        return replace(self, scatter=self.scatter.dense(by_class))

    def updated(self, added: Sample, positions: Ints) -> Moments:
        """With more rows, among whose classes these move to `positions`."""
        parts = [self.recoded(positions, len(added.moments.counts)), added.moments]
        if self.is_diagonal:
            return merge(parts).without_rows().centred()
        return merge(parts).compact(added.scheme.by_class).centred()

    def state(self) -> State:
        state = {"origin": self.origin, "counts": self.counts, "means": self.means}
        return state | self.scatter.state()

    @classmethod
    def restore(cls, state: Reader, class_count: int | None, width: int) -> Self:
        counts = state.array("counts", class_count, positive=True)
        if counts.max(initial=0) > 1e15:
            raise state.fault("counts", "at most 1e15")
        wide = DiagonalScatter if "class_diagonals" in state else RowScatter
        form = wide if "centred_rows" in state or "class_diagonals" in state else DenseScatter
        means = state.array("means", len(counts), width)
        return cls(state.array("origin", width), counts, means, form.restore(state, *means.shape))


def class_scatter_is_affordable(class_count: int, feature_count: int) -> bool:
    return class_count * feature_count**2 <= CLASS_SCATTER_CELLS


def merge(parts: Sequence[Moments]) -> Moments:
    """Moments of all the parts together, by the Chan-Golub-LeVeque update."""
    if len(parts) == 1:
        return parts[0]
    origin = parts[0].origin
    part_counts = np.array([part.counts for part in parts])
    part_means = np.array([part.means + (part.origin - origin) for part in parts])
    counts = part_counts.sum(axis=0)
    # Averaging about one part's mean keeps the scatter of a constant feature at exactly zero.
    anchor = part_means[part_counts.argmax(axis=0), np.arange(len(counts))]
    shares = part_counts / np.where(counts > 0, counts, 1)
    means = anchor + np.einsum("ak,akj->kj", shares, part_means - anchor)
    drifts = (np.sqrt(part_counts)[:, :, None] * (part_means - means)).transpose(1, 0, 2)
    return Moments(origin, counts, means, _summed([part.scatter for part in parts], drifts))


def _summed(scatters: list[Scatter], drifts: Floats) -> Scatter:
    """The sum of the scatters and of the cross-products of `drifts` (K, parts, p)."""
    class_count, part_count, width = drifts.shape
    drift_rows = drifts.reshape(-1, width)
    factored = [scatter for scatter in scatters if isinstance(scatter, RowScatter)]
    if any(is_sparse(scatter.rows) for scatter in factored):
        raise SeparatrixError(
            "sparse_model", "A model of large sparse data cannot be updated; fit it again."
        )
    if len(factored) == len(scatters):
        moved = drift_rows.any(axis=1)
        rows = [scatter.rows for scatter in factored] + [drift_rows[moved]]
        codes = [scatter.codes for scatter in factored]
        codes.append(np.arange(class_count).repeat(part_count)[moved])
        return RowScatter.sorting(np.concatenate(rows), np.concatenate(codes), class_count)
    by_class = all(s.by_class is not None for s in scatters if isinstance(s, DenseScatter))
    total = drifts.transpose(0, 2, 1) @ drifts if by_class else drift_rows.T @ drift_rows
    for scatter in scatters:
        matrices = scatter.dense(by_class)
        total += (
            matrices.by_class if by_class and matrices.by_class is not None else matrices.pooled
        )
    return DenseScatter(total.sum(axis=0), total) if by_class else DenseScatter(total, None)
