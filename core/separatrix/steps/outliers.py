"""Rows whose Mahalanobis distance from their own class has a tail probability below 0.001."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
lazy from scipy.special import betainc, chdtri

from separatrix.covariance.estimates import Covariances
from separatrix.data.accumulate import moments_of
from separatrix.data.arrays import Floats, Ints, blocks, dense, grouped
from separatrix.data.dataset import Dataset
from separatrix.data.moments import Moments, merge
from separatrix.data.reader import Reader, State
from separatrix.data.sample import RowSample, Sample
from separatrix.errors import Notice, listed
from separatrix.methods.gaussian.heads import GaussianHead
from separatrix.methods.gaussian.method import Gaussian
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, Step, StepSpec

LEVEL = 0.001
QUANTILES = 200
LISTED = 100
EXACT_ROWS = 500
"""With more rows than this for each feature, leaving one out changes nothing."""


@dataclass(frozen=True)
class Outliers(StepSpec):
    action: str
    by_class: bool

    @classmethod
    def grid(cls, options: TrainingOptions) -> list[Self]:
        acts = options.outliers in ("drop", "winsorize")
        return [cls(str(options.outliers), options.method == "qda")] * acts

    @property
    def option(self) -> str:
        return f"outliers={self.action}"

    def fit(self, sample: Sample, known: Moments | None = None) -> Prepared:
        """`known` sums up earlier rows, which inform it too."""
        data = sample.rows
        moments = moments_of(data, self.by_class)
        moments = merge([known, moments]) if known else moments
        screen = OutlierScreen(
            moments, float(not self.by_class), measurements(data.features, data.indicators)
        )
        if (found := screen.screen(data, leave_out=self.action == "drop")) is None:
            message = f"{self.option} was skipped: it needs more rows than features."
            return Prepared(sample, notices=(Notice("outliers_skipped", message),))
        told = tuple(found.notices(data, self.action)), {"outliers": found.summary(data)}
        if self.action == "drop":
            kept = data.take(np.flatnonzero(found.distances <= found.limit))
            return Prepared(
                RowSample(kept, sample.scheme) if known else sample.with_rows(kept), (), *told
            )
        means = (screen.moments.origin + screen.moments.means)[data.codes]
        pulled_in = replace(data, x=screen.pulled_in(data.x, means, found.distances))
        return Prepared(sample.with_rows(pulled_in), (screen,), *told)

    @classmethod
    def restore(cls, state: Reader, width: int) -> Step:
        moments = Moments.restore(state.child("moments"), None, width)
        columns = state.positions("columns", width) if "columns" in state else np.arange(width)
        return OutlierScreen(moments, state.number("pooling", 0, 1), columns)


class Screening(NamedTuple):
    distances: Floats
    """(n,), squared, from each row to its own class."""
    limit: float
    df: int

    @property
    def outlying(self) -> Ints:
        """Their positions, the farthest first."""
        rows = np.flatnonzero(self.distances > self.limit)
        return rows[np.argsort(-self.distances[rows], kind="stable")]

    def summary(self, data: Dataset) -> dict[str, Any]:
        worst = self.outlying[:LISTED]
        # The Q-Q plot keeps evenly spaced ranks, and every one of the highest.
        even = np.linspace(0, len(data) - 1, QUANTILES).astype(np.intp)
        ranks = np.union1d(even, np.arange(len(data))[-QUANTILES // 4 :])
        return {
            "screened": len(data),
            "count": len(self.outlying),
            "limit": self.limit,
            "df": self.df,
            "rows": data.numbers[worst],
            "codes": data.codes[worst],
            "distances": self.distances[worst],
            "levels": (ranks + 0.5) / len(data),
            "quantiles": np.sort(self.distances)[ranks],
        }

    def notices(self, data: Dataset, action: str) -> list[Notice]:
        if not len(rows := self.outlying):
            return []
        outcome = {
            "flag": "They were kept; outliers=drop or outliers=winsorize would curb them.",
            "drop": "They were left out.",
            "winsorize": "They were pulled in to that limit.",
        }[action]
        found = (
            f"{len(rows):,} of {len(data):,} {'sampled ' * data.is_sample}rows lie far from their "
            f"class (p < {LEVEL}; chance would give {LEVEL * len(data):,.1f})"
        )
        return [
            Notice("outliers", f"{found}: row {listed(data.numbers[rows].tolist())}. {outcome}")
        ]


@dataclass(frozen=True, eq=False)
class OutlierScreen(Step):
    """Finds outliers under plain LDA or QDA. As a step, it winsorises them."""

    moments: Moments
    pooling: float
    columns: Ints
    """The measurements, on which alone a row is judged."""
    hides_outliers = True

    @cached_property
    def head(self) -> GaussianHead | None:
        """None where rows are too few to tell an outlier from any other."""
        moments = self.moments.without_empty_classes()
        if not moments.scatter.diagonal()[self.columns].any():
            return None
        if len(self.columns) < len(moments.origin):
            moments = moments.select(self.columns)
        if not (covariances := Covariances(moments)).has_plain_form:
            return None
        return Gaussian(self.pooling).estimate(covariances)

    def state(self) -> State:
        own = {"moments": self.moments.state(), "pooling": self.pooling, "columns": self.columns}
        return {"kind": "winsorize"} | own

    @cached_property
    def limit(self) -> float:
        return float(chdtri(len(self.head.covariances.kept), LEVEL)) if self.head else np.inf

    def screen(self, data: Dataset, leave_out: bool) -> Screening | None:
        if (head := self.head) is None:
            return None
        distances, members = np.zeros(len(data)), grouped(data.codes, len(data.classes))
        for k, code in enumerate(self.moments.present):
            for span in blocks(len(members[code]), len(data.features), least=1024):
                rows = members[code][span]
                offsets = self._measured(dense(data.x[rows])) - (
                    head.moments.origin + head.moments.means[k]
                )
                distances[rows] = head.covariance_of(k).distances(offsets)
            if leave_out:
                own = members[code]
                distances[own] = _left_out(head, k, distances[own], data.unit_weights[own])
        return Screening(distances, self.limit, len(head.covariances.kept))

    def _measured(self, x: Floats) -> Floats:
        return x if len(self.columns) == x.shape[1] else x[:, self.columns]

    def pulled_in(self, x: Floats, means: Floats, distances: Floats) -> Floats:
        """Move each row that is past the limit straight toward its mean, until it is at it."""
        kept = np.ones(x.shape)
        kept[:, self.columns] = np.sqrt(self.limit / distances.clip(min=self.limit))[:, None]
        return np.where(kept < 1, means + kept * (x - means), x)

    @property
    def holds_rows(self) -> bool:
        return self.moments.holds_rows

    @property
    def width(self) -> int:
        return self.moments.means.size

    def apply(self, x: Floats) -> Floats:
        """A row to be scored has no class yet, so it moves toward the nearest."""
        if self.head is None:
            return x
        distances = self.head.distances(self._measured(x))
        means = (
            self.moments.origin + self.moments.means[self.moments.present][distances.argmin(axis=0)]
        )
        return self.pulled_in(x, means, distances.min(axis=0))


def find_outliers(data: Dataset, moments: Moments, by_class: bool) -> Screening | None:
    columns = measurements(data.features, data.indicators)
    return OutlierScreen(moments, float(not by_class), columns).screen(data, leave_out=True)


def measurements(features: Sequence[str], indicators: Collection[str]) -> Ints:
    return np.flatnonzero([name not in indicators for name in features])


def _left_out(head: GaussianHead, k: int, distances: Floats, weights: Floats) -> Floats:
    """Distances from the other rows, since an outlier stretches the covariance to hide itself.

    Each is given as the chi-square value with the same tail, which the beta law makes exact.
    """
    count, width = head.moments.counts[k], len(head.covariances.kept)
    is_own = head.method.pooling == 0 and all(own.code != k for own in head.pooled_further)
    df = count - 1 if is_own else head.moments.within_df
    if not width + 0.5 < df < EXACT_ROWS * width or count <= weights.max(initial=0):
        return distances
    stretch = (distances * count / (count - weights) / df).clip(max=1)
    return chdtri(width, betainc((df - width) / 2, width / 2, 1 - stretch).clip(min=1e-300))
