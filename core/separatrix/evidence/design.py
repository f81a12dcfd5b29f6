"""How labelled rows were sampled, and so how far a weighted mean of them may be off."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.special import stdtrit

from separatrix.data.arrays import Floats, Ints
from separatrix.data.dataset import Dataset


@dataclass(frozen=True, slots=True, eq=False)
class Design:
    shares: Floats
    """(n,) Each row's part in a mean; they sum to 1."""
    strata: Ints
    """Sets of rows whose total share was fixed: the classes, if rates are weighted to priors."""
    units: Ints
    """Rows with one value were sampled together."""
    copies: Floats
    """How many independent units each unit stands for."""

    @classmethod
    def of(cls, data: Dataset, prevalence: Floats | None) -> Self:
        weights, strata = data.frequencies, np.zeros_like(data.codes)
        if prevalence is not None:
            weights, strata = weights * prevalence[data.codes] / data.counts[data.codes], data.codes
        if data.groups is not None:
            units = np.unique(data.groups, return_inverse=True)[1]
            copies = np.ones(units.max() + 1)
        else:
            units = np.arange(len(data))
            copies = np.ones(len(data)) if data.is_relative else data.frequencies
        return cls(weights / weights.sum(), strata, units, copies)

    @property
    def size(self) -> float:
        """Kish's effective number of independent units."""
        return 1 / self._sum_of_squares(self.shares)

    def mean(self, values: Floats) -> float:
        return self.shares @ np.where(self.shares > 0, values, 0)

    def interval(self, estimate: float, influences: Floats, added_variance: float = 0) -> Floats:
        """95% limits for an estimate whose error is the mean of `influences`, to first order."""
        parts = np.where(self.shares > 0, self.shares * influences, 0)
        totals = np.bincount(self.strata, self.shares).clip(min=1e-300)
        parts -= self.shares * (np.bincount(self.strata, parts) / totals)[self.strata]
        freedom = np.float64(self.size - 1)
        variance = self._sum_of_squares(parts) * (freedom + 1) / freedom + added_variance
        return estimate + np.array([-1, 1]) * stdtrit(freedom, 0.975) * np.sqrt(variance)

    def _sum_of_squares(self, parts: Floats) -> float:
        return (np.bincount(self.units, parts) ** 2 / self.copies).sum()
