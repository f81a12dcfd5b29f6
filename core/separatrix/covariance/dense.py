"""Covariances of data with few enough features for a p x p matrix."""

import numpy as np

from separatrix.covariance.forms import Covariance, DenseCovariance, DiagonalCovariance
from separatrix.covariance.low_rank import weighted_distances
from separatrix.covariance.solvers import direct
from separatrix.data.arrays import Floats, Ints


class ScaledMatrices:
    """Covariances on the scale of their shrinkage targets, which makes each target the identity.

    It stacks C of them: the pooled one alone, or one for each class.
    """

    can_factor = True

    def __init__(self, matrices: Floats, kept: Ints, inverse_scales: Floats, unshrunk: bool):
        self.matrices, self.kept = matrices, kept
        """(C, q, q), of the kept features only."""
        self.inverse_scales = inverse_scales
        """(C, p): one over each target's standard deviations, and zero for a dropped feature."""
        self.inverse_scale = inverse_scales[0]
        self.lowers = direct.full_rank_cholesky(matrices) if unshrunk else None
        """The Cholesky factors, if they were asked for and no matrix is singular."""

    def times(self, scaled: Floats) -> Floats:
        product = np.zeros_like(scaled)
        product[:, self.kept] = scaled[:, self.kept] @ self.matrices[0]
        return product

    def covariances(self, shrinkage: float, solver: str) -> tuple[list[Covariance], str]:
        """The shrunk covariances, and the solver that ran."""
        if shrinkage == 1:
            return [DiagonalCovariance(own) for own in self.inverse_scales], "diagonal"
        solver = solver if solver in direct.WHITENERS else "cholesky"
        if shrinkage == 0 and solver == "cholesky" and self.lowers is not None:
            whiteners, factors = direct.whiten_lower(self.lowers)
        else:
            shrunk = (1 - shrinkage) * self.matrices + shrinkage * np.eye(len(self.kept))
            whiteners, factors = direct.WHITENERS[solver](shrunk)
        whiteners, units = self._in_features(whiteners)
        log_dets = 2 * np.add.reduce(np.log(factors / units), axis=1)
        return list(map(DenseCovariance, whiteners, log_dets.tolist(), strict=False)), solver

    def sweep(self, centred: Floats, means: Floats, grid: Floats) -> tuple[Floats, Floats]:
        """Distances (G, K, m) and log determinants (G, C) for every shrinkage above 0 at once."""
        values, vectors = np.linalg.eigh(self.matrices)
        axes, units = self._in_features(vectors)
        variances = (1 - grid[:, None]) * values[:, None].clip(min=0) + grid[:, None]
        log_dets = np.log(variances / units[:, None] ** 2).sum(axis=2).T
        if len(axes) == 1:
            rows, centres = centred @ axes[0], means @ axes[0]
            return weighted_distances(rows, centres, 1 / variances[0]), log_dets
        squares = np.square(centred @ axes - means[:, None] @ axes)
        return ((1 / variances) @ squares.mT).swapaxes(0, 1), log_dets

    def _in_features(self, axes: Floats) -> tuple[Floats, Floats]:
        """Axes (C, q, q) as they apply to all p features in their own units; and those units."""
        if len(self.kept) == len(self.inverse_scale):
            return axes * self.inverse_scales[:, :, None], self.inverse_scales
        units = self.inverse_scales[:, self.kept]
        placed = np.zeros((*self.inverse_scales.shape, len(self.kept)))
        placed[:, self.kept] = axes * units[:, :, None]
        return placed, units
