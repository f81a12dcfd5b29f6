"""Every covariance that one set of moments offers: pooled, by class, or between the two."""

from typing import NamedTuple

import numpy as np

from separatrix.covariance.dense import ScaledMatrices
from separatrix.covariance.low_rank import ScaledRows
from separatrix.covariance.singularity import flat_directions, screen_each, screen_together
from separatrix.covariance.solvers.direct import diagonals, full_rank_cholesky
from separatrix.data.arrays import Floats, Ints, is_sparse
from separatrix.data.moments import Moments
from separatrix.data.sample import Sample
from separatrix.data.scatter import DenseScatter, RowScatter, Scatter
from separatrix.errors import SeparatrixError

type Scaled = ScaledMatrices | ScaledRows


class PooledClass(NamedTuple):
    """A singular class that was pooled further toward S, and the features at fault."""

    code: int
    pooling: float
    features: Ints


class Covariances:
    """Applies the singularity policy once, and then serves any pooling and shrinkage."""

    def __init__(self, moments: Moments, divisor: str = "unbiased", target: str = "diagonal"):
        if moments.within_df <= 0:
            raise SeparatrixError(
                "too_few_rows",
                f"{moments.total:g} rows in {len(moments.counts)} classes leave nothing to measure "
                "the spread within a class. Add rows; weights must be counts, not shares.",
            )
        self.moments, self.divisor, self.target = moments, divisor, target
        spent = 1.0 if divisor == "unbiased" else 0.0
        self.class_divisors = moments.counts - spent
        self.pooled_divisor = moments.total - spent * len(moments.counts)
        self.columns, flat = screen_each(moments)
        self.kept = self.columns.kept

        scatter, df = moments.scatter, moments.within_df
        if isinstance(scatter, RowScatter):
            df = min(df, len(scatter.codes) - len(moments.counts))
        self.too_few_rows = bool(len(flat) - np.count_nonzero(flat) > df)
        """Whether the rows cannot span the features, so that only a shrunk covariance exists."""
        self._is_sparse = isinstance(scatter, RowScatter) and is_sparse(scatter.rows)
        if isinstance(scatter, DenseScatter):
            scatter = scatter.select(self.kept)
        elif len(self.kept) <= len(scatter.codes) and not self._is_sparse:
            scatter = scatter.select(self.kept).dense(by_class=True)
        self._pool(scatter)

        if isinstance(scatter, DenseScatter) and isinstance(self.pooled, ScaledMatrices):
            singular = self.pooled.lowers is None or np.count_nonzero(self.columns.floors)
            if singular and not self.too_few_rows:
                screen_together(moments, scatter.pooled, self.columns, flat)
                independent = np.flatnonzero(~self.columns.redundant[self.kept])
                self.kept = self.columns.kept
                self._pool(scatter.select(independent))
        elif not self._is_sparse or self.pooled.can_factor:
            self.too_few_rows = True

    @classmethod
    def of(cls, sample: Sample, divisor: str, target: str) -> Covariances:
        if (key := (cls, divisor, target)) not in sample.derived:
            sample.derived[key] = cls(sample.moments, divisor, target)
        return sample.derived[key]

    @property
    def can_factor(self) -> bool:
        """If not, the pooled covariance can only be solved for, by iteration."""
        return self.pooled.can_factor

    @property
    def is_low_rank(self) -> bool:
        """If so, each class's covariance costs a factorisation of all the rows."""
        return isinstance(self.scatter, RowScatter)

    @property
    def has_plain_form(self) -> bool:
        """Whether the unshrunk pooled covariance can be factored."""
        return not self.too_few_rows and not self._is_sparse

    def by_class(self, pooling: float, shrunk: bool) -> tuple[list[Scaled], list[PooledClass]]:
        """(1 - pooling) S_k + pooling S for each class, pooled further where that is singular.

        Matrices come as one stack, and wide covariances one by one.
        """
        degrees = self.moments.counts - 1
        poolings = np.where(degrees > 0, pooling, 1.0)[:, None]
        variances = self._variances(poolings)
        flat = variances <= 1e-20 * self._pooled_variances
        if shrunk and self.target == "spherical":
            flat &= flat.all(axis=1, keepdims=True)
        if not np.count_nonzero(flat) and degrees.min() > 0:
            scaled = self._scaled(poolings, variances, not shrunk)
            if shrunk or not isinstance(scaled[0], ScaledMatrices) or scaled[0].lowers is not None:
                return scaled, []
        if not shrunk and isinstance(self.scatter, DenseScatter):
            matrices = self._matrices(poolings, variances)
            for k in np.flatnonzero(~flat.any(axis=1)):
                if full_rank_cholesky(matrices[k]) is None:
                    flat[k] = flat_directions(matrices[k])
        singular = np.flatnonzero(flat.any(axis=1) | (degrees <= 0))
        # S then counts as p more rows of the class.
        borrowed = len(self.kept) / (len(self.kept) + degrees[singular, None].clip(min=0))
        poolings[singular] += (1 - poolings[singular]) * borrowed
        pooled_further = [
            PooledClass(k, poolings.item(k), self.kept[flat[k]]) for k in singular.tolist()
        ]
        return self._scaled(poolings, self._variances(poolings), not shrunk), pooled_further

    def _pool(self, scatter: Scatter) -> None:
        self.scatter, self._floors = scatter, self.columns.floors[self.kept]
        within = scatter.diagonal()
        self._within = within[self.kept] if isinstance(scatter, RowScatter) else within
        self._pooled_variances = self._within / self.pooled_divisor + self._floors
        (self.pooled,) = self._scaled(None, self._pooled_variances[None], not self.too_few_rows)

    def _weights(self, poolings: Floats) -> tuple[Floats, Floats]:
        """What multiplies each class's own scatter, and the pooled scatter: both (K, 1)."""
        own = (1 - poolings) / np.maximum(self.class_divisors, 1e-300)[:, None]
        return own, poolings / self.pooled_divisor

    def _class_scatters(self) -> Floats:
        if isinstance(self.scatter, RowScatter) or self.scatter.by_class is None:
            raise SeparatrixError(
                "no_class_scatter", "Only the pooled covariance is known; use method=lda."
            )
        return self.scatter.by_class

    def _variances(self, poolings: Floats) -> Floats:
        own, shared = self._weights(poolings)
        if isinstance(self.scatter, RowScatter):
            squares = self.scatter.class_diagonals[:, self.kept]
        else:
            squares = diagonals(self._class_scatters())
        return own * squares + shared * self._within + self._floors

    def _matrices(self, poolings: Floats | None, variances: Floats) -> Floats:
        assert isinstance(self.scatter, DenseScatter)
        if poolings is None:
            matrices = self.scatter.pooled[None] / self.pooled_divisor
        else:
            own, shared = self._weights(poolings)
            matrices = own[:, :, None] * self._class_scatters()
            if np.count_nonzero(shared):
                matrices += shared[:, :, None] * self.scatter.pooled
        np.einsum("cii->ci", matrices)[...] = variances  # These include the floors.
        return matrices

    def _scaled(self, poolings: Floats | None, variances: Floats, unshrunk: bool) -> list[Scaled]:
        """The pooled covariance if `poolings` is None, and otherwise those of the classes."""
        if self.target == "spherical":
            inverse_scales = units = (
                np.ones_like(variances) / variances.mean(1, keepdims=True) ** 0.5
            )
        else:
            inverse_scales = units = variances**-0.5
        if len(self.kept) < len(self.moments.origin):
            inverse_scales = np.zeros((len(units), len(self.moments.origin)))
            inverse_scales[:, self.kept] = units
        if isinstance(self.scatter, DenseScatter):
            matrices = self._matrices(poolings, variances)
            matrices *= units[:, :, None]
            matrices *= units[:, None]
            return [ScaledMatrices(matrices, self.kept, inverse_scales, unshrunk)]
        rows, codes = self.scatter.rows, self.scatter.codes
        if poolings is None:
            return [
                ScaledRows(rows, np.full(len(codes), self.pooled_divisor**-0.5), inverse_scales[0])
            ]
        scaled: list[Scaled] = []
        for k, (own, shared) in enumerate(zip(*self._weights(poolings), strict=True)):
            span = slice(None) if shared else self.scatter.spans[k]
            weights = shared + own * (codes[span] == k)
            scaled.append(ScaledRows(rows[span], np.sqrt(weights), inverse_scales[k]))
        return scaled
