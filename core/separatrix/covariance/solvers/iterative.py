"""Solve for LDA's coefficients through products alone, and measure how well that went."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse.linalg import LinearOperator, cg, lsqr

from separatrix.covariance.estimates import Covariances
from separatrix.covariance.low_rank import ScaledRows
from separatrix.data.arrays import Floats
from separatrix.data.dataset import Dataset
from separatrix.data.scatter import CentredRows

TOLERANCE, LAST_RESORT_TOLERANCE = 1e-11, 1e-8
"""A solve that leaves more of its right-hand side is not used, if a factorisation is at hand."""
AIM = 1e-14  # SciPy's default tolerances are loose enough to change decisions on spectra.
ROUGH_AIM = 1e-4
"""For the model of a fold, whose scores only enter an average."""
MOST_ITERATIONS = 2000


class Solution(NamedTuple):
    solver: str
    iterations: int | None = None
    residual: float | None = None
    coefficients: Floats | None = None
    """(K, p), where the covariance alone would not reproduce them."""


@dataclass(frozen=True, eq=False)
class System:
    """((1 - shrinkage) R + ridge) b = m for each centred class mean m, on the target's scale."""

    times: Callable[[Floats], Floats]
    """Rows times R."""
    factor: ScaledRows | None
    """The rows behind R, if they are at hand."""
    shrinkage: float
    ridge: Floats
    """(p,)"""
    means: Floats
    """(K, p)"""
    counts: Floats
    aim: float

    def apply(self, rows: Floats) -> Floats:
        return (1 - self.shrinkage) * self.times(rows) + self.ridge * rows

    def residual(self, solved: Floats) -> float:
        size = np.linalg.norm(self.means) or 1.0
        return float(np.linalg.norm(self.apply(solved) - self.means) / size)


def by_conjugate_gradients(system: System) -> tuple[Floats, int]:
    width = len(system.ridge)
    operator = LinearOperator((width, width), lambda b: system.apply(b[None])[0], dtype=float)
    steps: list[None] = []
    solved = np.zeros_like(system.means)
    for k, mean in enumerate(system.means[:-1]):
        solved[k], _ = cg(
            operator,
            mean,
            rtol=system.aim,
            maxiter=MOST_ITERATIONS,
            callback=lambda _: steps.append(None),
        )
    # The weighted class means sum to zero, so their solutions do too.
    solved[-1] = -system.counts @ solved / system.counts[-1]
    return solved, len(steps)


def by_least_squares(system: System) -> tuple[Floats, int]:
    """Optimal scoring: ridge regression of class indicators on the centred rows, by LSQR.

    The design stacks within-class rows, class means and the ridge, so its cross-product is the
    total scatter. The regression spans Fisher's directions; a K x K solve restores LDA's own.
    """
    factor, means = system.factor, system.means
    if factor is None:
        raise np.linalg.LinAlgError("Least squares needs the rows.")
    class_count, width = means.shape
    edges = [class_count, class_count + width]
    root_shares = np.sqrt(system.counts / system.counts.sum())
    between = root_shares[:, None] * means
    root_ridge, root_rest = np.sqrt(system.ridge), np.sqrt(1 - system.shrinkage)

    def forward(b: Floats) -> Floats:
        return np.concatenate([between @ b, root_ridge * b, root_rest * factor.project(b[None])[0]])

    def backward(residual: Floats) -> Floats:
        top, middle, bottom = np.split(residual, edges)
        return top @ between + root_ridge * middle + root_rest * factor.combine(bottom[None])[0]

    height = edges[1] + len(factor.rows)
    design = LinearOperator((height, width), forward, backward, dtype=float)
    runs = [
        lsqr(design, np.eye(1, height, k)[0], atol=0, btol=0, conlim=0, iter_lim=MOST_ITERATIONS)
        for k in range(class_count)
    ]
    slopes = np.array([run[0] for run in runs])
    solved = np.linalg.solve(np.eye(class_count) - slopes @ between.T, slopes)
    return solved / root_shares[:, None], sum(run[2] for run in runs)


def by_random_projection(system: System) -> tuple[Floats, int]:
    """Solve within a random sketch of R's range, doubled until the residual is small."""
    rng, width = np.random.default_rng(0), len(system.ridge)
    sketch, rounds = system.means, 0
    while True:
        probes = rng.standard_normal((max(16, len(sketch)), width))
        sketch, rounds = np.vstack([sketch, system.times(probes)]), rounds + 1
        _, values, basis = np.linalg.svd(sketch, full_matrices=False)
        basis = basis[values > AIM * values[0]]
        solved = np.linalg.solve(system.apply(basis) @ basis.T, basis @ system.means.T).T @ basis
        exhausted = len(basis) < len(sketch) - len(system.means) or len(sketch) * width > 2**24
        if exhausted or system.residual(solved) <= TOLERANCE / 10:
            return solved, rounds


SOLVERS = {
    "cg": by_conjugate_gradients,
    "lsqr": by_least_squares,
    "randomized_svd": by_random_projection,
}


def _run(system: System, solver: str, tolerance: float) -> Solution:
    """Run a solver. The solution has coefficients only if they pass the residual check."""
    try:
        with np.errstate(all="ignore"):
            solved, iterations = SOLVERS[solver](system)
            residual = system.residual(solved)
    except np.linalg.LinAlgError:
        return Solution(solver)
    return Solution(solver, iterations, residual, solved if residual <= tolerance else None)


def solve_means(
    covariances: Covariances,
    shrinkage: float,
    solver: str,
    rows: Dataset | None,
    direct: str | None,
    aim: float = AIM,
) -> Solution:
    """Try the `solver` asked for; fall back on the `direct` one, or without that on `cg`."""
    pooled, moments = covariances.pooled, covariances.moments
    scale, ridge = pooled.inverse_scale, np.full(len(moments.origin), shrinkage)
    factor = pooled if isinstance(pooled, ScaledRows) else None
    if factor and not shrinkage:  # A separator's floor is all the variance that sparse rows lack.
        ridge = covariances.columns.floors * scale**2
    if factor is None and rows is not None:
        means = moments.means + moments.origin
        centred = CentredRows(rows.x, rows.codes, means, rows.frequencies**0.5)
        factor = ScaledRows(centred, np.full(len(rows), covariances.pooled_divisor**-0.5), scale)
    means = (moments.means - moments.centre) * scale
    system = System(pooled.times, factor, shrinkage, ridge, means, moments.counts, aim)
    wanted = [solver] if solver in SOLVERS else []
    for solver in dict.fromkeys(wanted if direct else [*wanted, "cg"]):
        solution = _run(
            system, solver, TOLERANCE if direct else max(LAST_RESORT_TOLERANCE, 100 * aim)
        )
        if solution.coefficients is not None:
            return solution._replace(coefficients=solution.coefficients * scale)
    return solution._replace(solver=direct or solver)
