"""Covariances of data with few enough features for a p x p matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.gaussian.covariance import Covariance, DenseCovariance, DiagonalCovariance
from separatrix.gaussian.low_rank import weighted_distances
from separatrix.gaussian.solvers import direct


@dataclass(frozen=True, eq=False)
class DenseBlend:
    """A covariance on the scale of its shrinkage target, which makes that target the identity."""

    matrix: Floats
    """Of the kept features only."""
    kept: Ints
    inverse_scale: Floats
    """(p,): one over the target's standard deviations, and zero for a dropped feature."""
    can_factor = True

    @cached_property
    def lower(self) -> Floats | None:
        """The Cholesky factor; None if the matrix is singular."""
        return direct.full_rank_cholesky(self.matrix)

    def times(self, scaled: Floats) -> Floats:
        product = np.zeros_like(scaled)
        product[:, self.kept] = scaled[:, self.kept] @ self.matrix
        return product

    def covariance(self, shrinkage: float, solver: str) -> tuple[Covariance | None, str]:
        """The shrunk covariance, and the solver that ran."""
        if shrinkage == 1:
            return DiagonalCovariance(self.inverse_scale), "diagonal"
        solver = solver if solver in direct.WHITENERS else "cholesky"
        if shrinkage == 0 and solver == "cholesky" and self.lower is not None:
            unit, log_det = direct.whiten_lower(self.lower)
        else:
            shrunk = (1 - shrinkage) * self.matrix + shrinkage * np.eye(len(self.kept))
            unit, log_det = direct.WHITENERS[solver](shrunk)
        inverse_scale = self.inverse_scale[self.kept]
        whitener = np.zeros((len(self.inverse_scale), len(self.kept)))
        whitener[self.kept] = unit * inverse_scale[:, None]
        return DenseCovariance(whitener, log_det - 2 * float(np.log(inverse_scale).sum())), solver

    def sweep(self, centred: Floats, means: Floats, grid: Floats) -> tuple[Floats, Floats]:
        """Distances (G, K, m) and log determinants (G,) for every shrinkage above 0 at once."""
        values, vectors = np.linalg.eigh(self.matrix)
        inverse_scale = self.inverse_scale[self.kept]
        axes = np.zeros((len(self.inverse_scale), len(self.kept)))
        axes[self.kept] = vectors * inverse_scale[:, None]
        variances = np.outer(1 - grid, values.clip(min=0)) + grid[:, None]
        log_dets = np.log(variances).sum(axis=1) - 2 * np.log(inverse_scale).sum()
        return weighted_distances(centred @ axes, means @ axes, 1 / variances), log_dets
