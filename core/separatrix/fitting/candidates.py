"""The estimators worth trying. Grids follow the data's shape, never the clock."""

from typing import NamedTuple

from separatrix.data.moments import Moments
from separatrix.data.scatter import RowScatter
from separatrix.gaussian.family import Family
from separatrix.plan import Plan

FINE = (0, 1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.97, 1)
COARSE = (0, 1e-3, 0.01, 0.1, 0.3, 0.6, 1)
ITERATIVE = (0.1, 0.6, 1)
"""Without a factorisation, each shrinkage costs a solve of its own."""
SHARPNESS = {"rbf": (0.1, 0.5, 2.0, 8.0), "polynomial": (0.2, 1.0, 5.0)}


class Candidate(NamedTuple):
    pooling: float = 1.0
    shrinkage: float | None = 0.0
    """None stands for Ledoit and Wolf's, which each fit works out for itself."""
    sharpness: float = 1.0
    """A kernel's gamma, relative to the spread of the rows."""

    @property
    def method(self) -> str:
        return "lda" if self.pooling == 1 else "qda" if self.pooling == 0 else "rda"


PLAIN_LDA = Candidate()


def candidates(plan: Plan, family: Family | None) -> list[Candidate]:
    """`family` is that of all the training rows; a kernel has none until its gamma is chosen."""
    if plan.kernel or family is None:
        tuned = plan.kernel and plan.kernel.gamma == "cv"
        sharpnesses = SHARPNESS[plan.kernel.kind] if plan.kernel and tuned else (1.0,)
        return [Candidate(1, s, x) for x in sharpnesses for s in _shrinkages(plan, FINE[1:-3])]
    poolings = _poolings(plan, family) if plan.pooling == "cv" else (plan.pooling,)
    found = []
    for pooling in poolings:
        grid: tuple[float, ...] = FINE if pooling == 1 or len(poolings) == 1 else COARSE
        if not family.pooled.can_factor:
            grid = ITERATIVE
        elif family.too_few_rows:
            grid = grid[1:]
        elif pooling < 1 and plan.method == "auto" and _rows_abound(family.moments):
            grid = (0,)
        unusable = plan.shrinkage == 0 and family.too_few_rows
        found += [Candidate(pooling, s) for s in (grid if unusable else _shrinkages(plan, grid))]
    return found


def _shrinkages(plan: Plan, grid: tuple[float, ...]) -> tuple[float | None, ...]:
    if isinstance(plan.shrinkage, str):
        return grid if plan.shrinkage == "cv" else (None,)
    return (plan.shrinkage,)


def _poolings(plan: Plan, family: Family) -> tuple[float, ...]:
    moments = family.moments
    if plan.method != "auto":
        return (1, 0.5, 0) if isinstance(family.scatter, RowScatter) else (1, 0.75, 0.5, 0.25, 0)
    # Each pooling costs a factorisation per class and fold, and a pass over the rows for each.
    cost = len(moments.counts) * (len(family.kept) ** 3 + 20**3)
    if not family.has_plain_form or not moments.has_class_scatter or cost > 5e7:
        return (1,)
    return (1, 0.5, 0) if cost > 1e6 or _rows_abound(moments) else (1, 0.75, 0.4, 0.1, 0)


def _rows_abound(moments: Moments) -> bool:
    return bool(moments.counts.min() > 100 * len(moments.origin))
