"""Rows whose Mahalanobis distance from their own class has a chi-square tail below 0.001."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from separatrix.data.arrays import Floats, Ints, blocks, dense, grouped
from separatrix.data.dataset import Dataset
from separatrix.data.moments import Moments
from separatrix.errors import Notice, listed
from separatrix.gaussian.estimator import Estimate, Estimator, estimate
from separatrix.gaussian.family import Family, among_present
from separatrix.steps.base import Step

LEVEL = 0.001


class Screening(NamedTuple):
    distances: Floats
    """(n,), squared, from each row to its own class."""
    limit: float
    df: int

    @property
    def outlying(self) -> Ints:
        return np.flatnonzero(self.distances > self.limit)

    def notices(self, data: Dataset, action: str) -> list[Notice]:
        if not len(rows := self.outlying):
            return []
        worst = data.numbers[rows[np.argsort(-self.distances[rows], kind="stable")]]
        outcome = {
            "flag": "They were kept; outliers=drop or outliers=winsorize would curb them.",
            "drop": "They were left out.",
            "winsorize": "They were pulled in to that limit.",
        }[action]
        found = (
            f"{len(rows):,} of {len(data):,} {'sampled ' * data.is_sample}rows lie far from their "
            f"class (p < {LEVEL}; chance would give {LEVEL * len(data):,.1f})"
        )
        return [Notice("outliers", f"{found}: row {listed(worst.tolist())}. {outcome}")]


@dataclass(frozen=True, eq=False)
class Screen(Step):
    """Finds outliers under plain LDA or QDA. As a step, it winsorises them."""

    moments: Moments
    pooling: float

    @cached_property
    def fit(self) -> Estimate | None:
        """None where rows are too few to tell an outlier from any other."""
        family = Family(among_present(self.moments)[0])
        return estimate(family, Estimator(self.pooling)) if family.has_plain_form else None

    @cached_property
    def limit(self) -> float:
        from scipy.special import chdtri

        return float(chdtri(len(self.fit.family.kept), LEVEL)) if self.fit else np.inf

    def screen(self, data: Dataset) -> Screening | None:
        if self.fit is None:
            return None
        head, distances = self.fit.head, np.zeros(len(data))
        members = grouped(data.codes, len(data.classes))
        for k, code in enumerate(self.moments.counts.nonzero()[0]):
            for span in blocks(len(members[code]), len(data.features), least=1024):
                rows = members[code][span]
                offsets = dense(data.x[rows]) - (head.origin + head.centre + head.means[k])
                distances[rows] = head.covariance_of(k).distances(offsets)
        return Screening(distances, self.limit, len(self.fit.family.kept))

    def pulled_in(self, x: Floats, means: Floats, distances: Floats) -> Floats:
        """Move each row that is past the limit straight toward its mean, until it is at it."""
        kept = np.sqrt(self.limit / distances.clip(min=self.limit))[:, None]
        return np.where(kept < 1, means + kept * (x - means), x)

    @property
    def width(self) -> int:
        return self.moments.means.size

    def apply(self, x: Floats) -> Floats:
        """A row to be scored has no class yet, so it moves toward the nearest."""
        if self.fit is None:
            return x
        head = self.fit.head
        distances = head.distances(x)
        means = head.origin + head.centre + head.means[distances.argmin(axis=0)]
        return self.pulled_in(x, means, distances.min(axis=0))
