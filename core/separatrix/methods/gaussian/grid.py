"""The poolings and shrinkages worth trying, by the shape of the data."""

from separatrix.covariance.estimates import Covariances
from separatrix.options import TrainingOptions

FINE = (0, 1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.97, 1)
COARSE = (0, 1e-3, 0.01, 0.1, 0.3, 0.6, 1)
ITERATIVE = (0.1, 0.6, 1)
"""Without a factorisation, each shrinkage costs a solve of its own."""
KERNEL = FINE[1:-3]

type Shrinkage = float | None
"""None stands for Ledoit and Wolf's, which each fit works out for itself."""


def settings(options: TrainingOptions, covariances: Covariances) -> list[tuple[float, Shrinkage]]:
    given = options.pooling
    poolings = (given,) if isinstance(given, float) else _poolings(options, covariances)
    found: list[tuple[float, Shrinkage]] = []
    for pooling in poolings:
        grid: tuple[float, ...] = FINE if pooling == 1 or len(poolings) == 1 else COARSE
        if not covariances.can_factor:
            grid = ITERATIVE
        elif covariances.too_few_rows:
            grid = grid[1:]
        elif pooling < 1 and options.method == "auto" and _rows_abound(covariances):
            grid = (0,)
        unusable = options.shrinkage == 0 and covariances.too_few_rows
        found += [(float(pooling), s) for s in (grid if unusable else shrinkages(options, grid))]
    return found


def shrinkages(options: TrainingOptions, grid: tuple[float, ...]) -> tuple[Shrinkage, ...]:
    if isinstance(options.shrinkage, float):
        return (options.shrinkage,)
    return (None,) if options.shrinkage == "ledoit_wolf" else grid


def _poolings(options: TrainingOptions, covariances: Covariances) -> tuple[float, ...]:
    moments = covariances.moments
    if options.method != "auto":
        return (1, 0.5, 0) if covariances.is_low_rank else (1, 0.75, 0.5, 0.25, 0)
    # Each pooling costs a factorisation per class and fold, and a pass over the rows for each.
    cost = len(moments.counts) * (len(covariances.kept) ** 3 + 20**3)
    if not covariances.has_plain_form or not moments.has_class_scatter or cost > 5e7:
        return (1,)
    return (1, 0.5, 0) if cost > 1e6 or _rows_abound(covariances) else (1, 0.75, 0.4, 0.1, 0)


def _rows_abound(covariances: Covariances) -> bool:
    moments = covariances.moments
    return bool(moments.counts.min() > 100 * len(moments.origin))
