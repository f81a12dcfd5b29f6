"""How far an estimate may stray in calm traffic, however long and however often one looks."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from separatrix.data.arrays import Floats


class Margins(NamedTuple):
    """The training sample errs once and for all, while traffic gets ever more chances to err."""

    windows: float
    """How many times the rows in hand would fit into all those seen so far."""

    def of(self, variances: Floats, level: float, tests: int) -> Floats:
        """From the (2, ...) variances that training and traffic cause, for a family of tests.

        A window that fills or slides amounts to some tens of independent looks. The k-th window
        gets a share 1 / k² of the level, which leaves the sum over all windows finite.
        """
        once = -NormalDist().inv_cdf(level / 2 / tests)
        ever = -NormalDist().inv_cdf(level / 2 / tests / (30 * self.windows**2))
        training, traffic = variances.clip(min=0)
        return once * np.sqrt(training + traffic) + (ever - once) * np.sqrt(traffic)
