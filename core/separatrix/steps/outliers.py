"""Rows whose Mahalanobis distance from their own class has a chi-square tail below 0.001."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
lazy from scipy.special import chdtri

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
        screen = OutlierScreen(
            merge([known, moments]) if known else moments, float(not self.by_class)
        )
        if (found := screen.screen(data)) is None:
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
        return OutlierScreen(moments, state.number("pooling", 0, 1))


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
    hides_outliers = True

    @cached_property
    def head(self) -> GaussianHead | None:
        """None where rows are too few to tell an outlier from any other."""
        covariances = Covariances(self.moments.without_empty_classes())
        return Gaussian(self.pooling).estimate(covariances) if covariances.has_plain_form else None

    def state(self) -> State:
        return {"kind": "winsorize", "moments": self.moments.state(), "pooling": self.pooling}

    @cached_property
    def limit(self) -> float:
        return float(chdtri(len(self.head.covariances.kept), LEVEL)) if self.head else np.inf

    def screen(self, data: Dataset) -> Screening | None:
        if self.head is None:
            return None
        head, distances = self.head, np.zeros(len(data))
        members = grouped(data.codes, len(data.classes))
        for k, code in enumerate(self.moments.present):
            for span in blocks(len(members[code]), len(data.features), least=1024):
                rows = members[code][span]
                offsets = dense(data.x[rows]) - (head.moments.origin + head.moments.means[k])
                distances[rows] = head.covariance_of(k).distances(offsets)
        return Screening(distances, self.limit, len(self.head.covariances.kept))

    def pulled_in(self, x: Floats, means: Floats, distances: Floats) -> Floats:
        """Move each row that is past the limit straight toward its mean, until it is at it."""
        kept = np.sqrt(self.limit / distances.clip(min=self.limit))[:, None]
        return np.where(kept < 1, means + kept * (x - means), x)

    @property
    def width(self) -> int:
        return self.moments.means.size

    def apply(self, x: Floats) -> Floats:
        """A row to be scored has no class yet, so it moves toward the nearest."""
        if self.head is None:
            return x
        head = self.head
        distances = head.distances(x)
        means = head.moments.origin + head.moments.means[distances.argmin(axis=0)]
        return self.pulled_in(x, means, distances.min(axis=0))
