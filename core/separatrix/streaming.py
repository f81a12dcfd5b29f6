"""A mergeable summary of any number of rows: moments by fold, and a bounded random sample."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np

from separatrix.data.accumulate import moments_by_part
from separatrix.data.arrays import Rows, dense
from separatrix.data.copies import fingerprints
from separatrix.data.dataset import Dataset, WeightSums, reweighted
from separatrix.data.folds import Deal, Folds
from separatrix.data.labels import in_class_order
from separatrix.data.moments import Moments, class_scatter_is_affordable, merge
from separatrix.data.reservoir import Draw, Reservoir
from separatrix.data.sample import Scheme
from separatrix.data.scatter import DenseScatter
from separatrix.errors import SeparatrixError, needs_rows
from separatrix.plan import Plan
from separatrix.steps.impute import without_gaps

SAMPLE_CELLS = 2**20
LEAST_SAMPLE_ROWS = 2_000


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    """Its size does not depend on how many rows it covers, and merging is associative."""

    classes: tuple[str, ...]
    moments: tuple[Moments, ...]
    """One for each part of the folds; none if every row was dropped."""
    sample: Reservoir
    dropped: int
    """Rows left out for missing values."""
    scheme: Scheme
    weights: WeightSums
    weight_kind: str | None

    @classmethod
    def of(cls, data: Dataset, plan: Plan, place: Sequence[int]) -> Self:
        """Summarise one batch. `place` tells it from every other batch, and seeds its draws."""
        if plan.row_options:
            raise needs_rows(plan.row_options)
        count, seed, by_class = plan.scheme
        # One random number gives both the part and the key. A group, or the copies
        # of a row, must have the same part anywhere.
        numbers = np.random.default_rng([seed, *place]).random(len(data)) * count
        part = numbers.astype(np.intp)
        keys = numbers - part
        judged = plan.is_tuned or plan.validation != "none" or plan.options.calibration == "on"
        if data.groups is not None:
            part = (data.groups % count).astype(np.intp)
        elif judged and (telling := _telling_columns(data.x)) is not None:
            part = (((fingerprints(telling) >> 32) * count) >> 32).astype(np.intp)
        draw = Draw(data, keys, part)
        moments = moments_by_part(data, draw.part, count, by_class)
        if not all(one.is_finite for one in moments):
            draw = _complete_rows(draw, plan.options.missing)
            moments = (
                moments_by_part(draw.rows, draw.part, count, by_class) if len(draw.rows) else []
            )
        limit = max(LEAST_SAMPLE_ROWS, judged * SAMPLE_CELLS // len(data.features))
        sample = Reservoir(limit, (draw,), {})
        weights = WeightSums() if data.weights is None else WeightSums.of(draw.rows.frequencies)
        dropped, kind = len(data) - len(draw.rows), plan.options.weight_kind
        return cls(data.classes, tuple(moments), sample, dropped, plan.scheme, weights, kind)

    def merge(self, other: Self) -> Self:
        """Both together. Their classes may differ; their features must not."""
        dropped = self.dropped + other.dropped
        if not self.moments or not other.moments:
            return replace(self if self.moments else other, dropped=dropped)
        classes = tuple(in_class_order({*self.classes, *other.classes}))
        pairs = zip(self._moments_for(classes), other._moments_for(classes), strict=True)
        sample = self.sample.merge(other.sample, classes)
        moments, weights = tuple(map(merge, pairs)), self.weights.merge(other.weights)
        return replace(
            self, classes=classes, moments=moments, sample=sample, dropped=dropped, weights=weights
        )

    def trimmed(self) -> Self:
        """As small as it can be, to be sent to another machine."""
        return replace(self, sample=self.sample.trimmed(self.classes)) if self.moments else self

    def folds(self, classes: Sequence[str] | None = None) -> Folds:
        """What `train` takes in place of the rows. `classes` may add some that have no rows."""
        if not self.moments:
            raise SeparatrixError("empty_table", "Every row has a missing value, so none is left.")
        classes = self.classes if classes is None else tuple(classes)
        moments, ((rows, _, part),) = self._moments_for(classes), self.sample.trimmed(classes).draws
        if scale := self.weights.scale(self.weight_kind, len(classes)):
            moments = tuple(_scaled(one, scale) for one in moments)
        totals = np.sum([one.counts for one in moments], axis=0)
        rows = replace(
            rows,
            weights=reweighted(rows.codes, rows.frequencies, totals),
            is_sample=True,
            is_relative=bool(scale),
        )
        return Folds(
            Deal(rows, part, self.scheme, moments),
            tuple(i for i, one in enumerate(moments) if one.total),
        )

    def _moments_for(self, classes: tuple[str, ...]) -> tuple[Moments, ...]:
        moments = self.moments
        if classes == self.classes:
            return moments
        if not (
            self.scheme.by_class
            or class_scatter_is_affordable(len(classes), len(moments[0].origin))
        ):
            moments = tuple(replace(one, scatter=one.scatter.dense(False)) for one in moments)
        position = {name: k for k, name in enumerate(classes)}
        positions = np.array([position[name] for name in self.classes])
        return tuple(one.recoded(positions, len(classes)) for one in moments)


def _telling_columns(x: Rows) -> Rows | None:
    """Columns that tell rows apart: a few will do for measurements.

    None if rows repeat by chance, as those of a few yes/no columns do, and must be dealt by chance.
    """
    some = dense(x[:: 1 + x.shape[0] // 1000])
    if _distinct(some[:, :3]) >= 0.9 * len(some):
        return x[:, :3]
    if (patterns := _distinct(some)) >= 0.1 * len(some):
        return x
    # A few rows, each copied many times, differ in every measurement.
    values = 1 + np.count_nonzero(np.diff(np.sort(some, axis=0), axis=0), axis=0)
    return x if np.count_nonzero(values >= max(3, 0.8 * patterns)) > 2 else None


def _distinct(rows: Rows) -> int:
    return len(np.unique(fingerprints(rows)))


def _scaled(moments: Moments, scale: float) -> Moments:
    pooled, by_class = astuple(moments.scatter.dense(moments.has_class_scatter))
    scatter = DenseScatter(pooled * scale, None if by_class is None else by_class * scale)
    return replace(moments, counts=moments.counts * scale, scatter=scatter)


def _complete_rows(draw: Draw, missing: str) -> Draw:
    data = draw.rows
    data.refuse_unusable()
    gappy = np.isnan(data.x).any(axis=1)
    if missing == "error":
        without_gaps(data, missing, seed=0)
    if missing != "drop":
        cause = f"missing={missing} (row {data.numbers[gappy.argmax()]} has a gap)"
        raise needs_rows([cause], instead="missing=drop")
    return draw.take(np.flatnonzero(~gappy))
