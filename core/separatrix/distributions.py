"""The F approximations that selection and the multivariate tests share."""

import math
from typing import NamedTuple

lazy from scipy.special import fdtrc

from separatrix import results


class FTest(NamedTuple):
    f: float
    df1: float
    df2: float

    @property
    def p(self) -> float:
        return float(fdtrc(self.df1, self.df2, max(self.f, 0)))

    def table(self) -> results.FTest:
        return {"F": self.f, "df1": self.df1, "df2": self.df2, "p": self.p}


def rao_f(wilks: float, features: int, between_df: int, within_df: float) -> FTest:
    """Rao's F for Wilks' lambda; exact with up to two features or up to three classes."""
    df1, squares = features * between_df, features**2 + between_df**2 - 5
    root = math.sqrt((df1**2 - 4) / squares) if squares > 0 else 1.0
    df2 = (within_df - (features - between_df + 1) / 2) * root - df1 / 2 + 1
    return FTest(math.expm1(-math.log(max(wilks, 1e-300)) / root) * df2 / df1, df1, df2)
