"""Every covariance that one set of moments offers: pooled, by class, and blends of the two."""

from typing import NamedTuple

import numpy as np

from separatrix.data.arrays import Floats, Ints, is_sparse
from separatrix.data.moments import Moments
from separatrix.data.scatter import DenseScatter, RowScatter
from separatrix.errors import SeparatrixError
from separatrix.gaussian.dense import DenseBlend
from separatrix.gaussian.low_rank import RowBlend
from separatrix.gaussian.singularity import flat_directions, screen_each, screen_together

Blend = DenseBlend | RowBlend


class Rescue(NamedTuple):
    """A singular class that was pooled further toward S, and the features at fault."""

    code: int
    pooling: float
    features: Ints


class Family:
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
        self.too_few_rows = bool(np.count_nonzero(~flat) > df)
        """Whether the rows cannot span the features, so that only a shrunk covariance exists."""
        self.is_implicit = isinstance(scatter, RowScatter) and is_sparse(scatter.rows)
        if isinstance(scatter, DenseScatter):
            scatter = scatter.select(self.kept)
        elif len(self.kept) <= len(scatter.codes) and not self.is_implicit:
            scatter = scatter.select(self.kept).dense(by_class=True)
        self.scatter = scatter
        self.pooled = self._blend(None, 1.0)

        if isinstance(scatter, DenseScatter) and isinstance(self.pooled, DenseBlend):
            if not self.too_few_rows and (self.columns.floors.any() or self.pooled.lower is None):
                screen_together(moments, scatter.pooled, self.columns, flat)
                self.scatter = scatter.select((~self.columns.redundant[self.kept]).nonzero()[0])
                self.kept = self.columns.kept
                self.pooled = self._blend(None, 1.0)
        elif not self.is_implicit or self.pooled.can_factor:
            self.too_few_rows = True

    @property
    def has_plain_form(self) -> bool:
        """Whether the unshrunk pooled covariance can be factored."""
        return not self.too_few_rows and not self.is_implicit

    def of_class(self, k: int, pooling: float, shrunk: bool) -> tuple[Blend, Rescue | None]:
        """(1 - pooling) S_k + pooling S, pooled further if that would be singular."""
        degrees = self.moments.counts[k] - 1
        if degrees <= 0:
            return self.pooled, Rescue(k, 1.0, self.kept[:0])
        variances = self._variances(k, pooling)
        flat = variances <= 1e-20 * self._variances(None, 1.0)
        if not (flat.all() if shrunk and self.target == "spherical" else flat.any()):
            blend = self._blend(k, pooling)
            if shrunk or not isinstance(blend, DenseBlend) or blend.lower is not None:
                return blend, None
            flat = flat_directions(blend.matrix)
        # S then counts as p more rows of this class.
        pooling += (1 - pooling) * len(self.kept) / (len(self.kept) + degrees)
        return self._blend(k, pooling), Rescue(k, pooling, self.kept[flat])

    def _weights(self, k: int | None, pooling: float) -> tuple[float, float]:
        """What multiplies the class's scatter, and the pooled scatter."""
        own = 0.0 if k is None else (1 - pooling) / self.class_divisors[k]
        return own, pooling / self.pooled_divisor

    def _variances(self, k: int | None, pooling: float) -> Floats:
        own, shared = self._weights(k, pooling)
        if isinstance(self.scatter, RowScatter):
            variances = (
                shared * self.scatter.diagonal() + own * self.scatter.class_diagonals[k or 0]
            )
            return (variances + self.columns.floors)[self.kept]
        variances = shared * self.scatter.diagonal() + self.columns.floors[self.kept]
        return variances if k is None else variances + own * self._class_scatter(k).diagonal()

    def _class_scatter(self, k: int) -> Floats:
        if isinstance(self.scatter, RowScatter) or self.scatter.by_class is None:
            raise SeparatrixError(
                "no_class_scatter", "Only the pooled covariance is known; use method=lda."
            )
        return self.scatter.by_class[k]

    def _blend(self, k: int | None, pooling: float) -> Blend:
        own, shared = self._weights(k, pooling)
        variances = self._variances(k, pooling)
        inverse_scale = np.zeros(len(self.moments.origin))
        inverse_scale[self.kept] = (
            variances if self.target == "diagonal" else variances.mean()
        ) ** -0.5
        if isinstance(self.scatter, RowScatter):
            weights = shared + own * (self.scatter.codes == k)
            if k is None or shared:
                return RowBlend(self.scatter.rows, np.sqrt(weights), inverse_scale)
            span = self.scatter.spans[k]
            return RowBlend(self.scatter.rows[span], np.sqrt(weights[span]), inverse_scale)
        matrix = shared * self.scatter.pooled
        if k is not None:
            matrix += own * self._class_scatter(k)
        matrix.flat[:: len(matrix) + 1] = variances
        unit = inverse_scale[self.kept]
        matrix *= unit
        matrix *= unit[:, None]
        return DenseBlend(matrix, self.kept, inverse_scale)


def among_present(moments: Moments) -> tuple[Moments, Ints]:
    """The moments of the classes that have rows, and the codes of those classes."""
    present = moments.counts.nonzero()[0]
    if len(present) == len(moments.counts):
        return moments, present
    positions = np.where(moments.counts > 0, (moments.counts > 0).cumsum() - 1, -1)
    return moments.recoded(positions, len(present)), present
