"""Covariances of wide data, handled through the n x n Gram matrix and never as p x p."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from separatrix.covariance.forms import Covariance, DiagonalCovariance
from separatrix.data.accumulate import SPARSE_MATRIX_SIDE
from separatrix.data.arrays import Floats, Mask, is_sparse, squared_norms
from separatrix.data.scatter import gram
from separatrix.errors import SeparatrixError


@dataclass(frozen=True, eq=False)
class ScaledRows:
    """A covariance on the scale of its shrinkage target: F'F, where F is the rescaled rows."""

    rows: Any
    root_weights: Floats
    """(n,)"""
    inverse_scale: Floats
    """(p,): one over the target's standard deviations, and zero for a dropped feature."""

    @property
    def can_factor(self) -> bool:
        return not is_sparse(self.rows) or len(self.rows) <= SPARSE_MATRIX_SIDE

    @cached_property
    def target(self) -> DiagonalCovariance:
        return DiagonalCovariance(self.inverse_scale)

    @cached_property
    def gram(self) -> Floats:
        return gram(self.rows, self.inverse_scale) * np.outer(self.root_weights, self.root_weights)

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        values, vectors = np.linalg.eigh(self.gram)
        return values.clip(min=0), vectors

    def project(self, scaled: Floats) -> Floats:
        """(m, p) rows times F'."""
        return (self.rows @ (scaled * self.inverse_scale).T).T * self.root_weights

    def combine(self, mixes: Floats) -> Floats:
        """(m, n) rows times F."""
        return (mixes * self.root_weights) @ self.rows * self.inverse_scale

    def times(self, scaled: Floats) -> Floats:
        return self.combine(self.project(scaled))

    def covariances(self, shrinkage: float, solver: str) -> tuple[list[Covariance], str]:
        """The shrunk covariance, unless it is too large to factor, and the solver that ran."""
        if shrinkage == 1:
            return [self.target], "diagonal"
        return [LowRankCovariance(self, shrinkage)] if self.can_factor else [], "eigen"

    def sweep(self, centred: Floats, means: Floats, grid: Floats) -> tuple[Floats, Floats]:
        """Distances (G, K, m) and log determinants (G, 1) for every shrinkage above 0 at once."""
        values, vectors = self.spectrum
        rows, centres = centred * self.inverse_scale, means * self.inverse_scale
        whole = weighted_distances(rows, centres, np.ones((1, rows.shape[1])))
        rows, centres = self.project(rows) @ vectors, self.project(centres) @ vectors
        shrinkage = grid[:, None]
        explained = weighted_distances(rows, centres, _damping(values, shrinkage))
        log_dets = [[LowRankCovariance(self, value).log_det] for value in grid]
        return (whole - explained) / shrinkage[:, :, None], np.array(log_dets)


@dataclass(frozen=True, eq=False)
class LowRankCovariance:
    """(1 - shrinkage) F'F + shrinkage I, rescaled, and inverted by the Woodbury identity."""

    factor: ScaledRows
    shrinkage: float

    @cached_property
    def _root_core(self) -> Floats:
        values, vectors = self.factor.spectrum
        return vectors * np.sqrt(_damping(values, self.shrinkage))

    @cached_property
    def _log_floors(self) -> Floats:
        kept = self.factor.inverse_scale > 0
        return self.factor.target.log_variances + kept * np.log(self.shrinkage)

    @cached_property
    def log_det(self) -> float:
        lift = np.log1p(self.factor.spectrum[0] * (1 - self.shrinkage) / self.shrinkage)
        return float(self._log_floors.sum() + lift.sum())

    def distances(self, centred: Floats) -> Floats:
        scaled = centred * self.factor.inverse_scale
        explained = squared_norms(self.factor.project(scaled) @ self._root_core)
        return (squared_norms(scaled) - explained).clip(min=0) / self.shrinkage

    def solve(self, centred: Floats) -> Floats:
        scaled, shrinkage = centred * self.factor.inverse_scale, self.shrinkage
        solved = self._solve_scaled(scaled)
        if shrinkage < 0.01:  # Woodbury's formula then cancels, and one refinement mends that.
            reached = (1 - shrinkage) * self.factor.times(solved) + shrinkage * solved
            solved += self._solve_scaled(scaled - reached)
        return solved * self.factor.inverse_scale

    def _solve_scaled(self, scaled: Floats) -> Floats:
        mixes = self.factor.project(scaled) @ self._root_core @ self._root_core.T
        return (scaled - self.factor.combine(mixes)) / self.shrinkage

    def complete(self, centred: Floats, missing: Mask) -> Floats:
        factor, odds = self.factor, (1 - self.shrinkage) / self.shrinkage
        if is_sparse(factor.rows):
            raise SeparatrixError(
                "sparse_model",
                "A model of large sparse data cannot score missing values; fill them.",
            )
        log_dets = ~missing @ self._log_floors
        for i, gaps in enumerate(missing & (factor.inverse_scale > 0)):
            lost = factor.rows[:, gaps] * factor.inverse_scale[gaps] * factor.root_weights[:, None]
            core = np.eye(len(lost)) + odds * (factor.gram - lost @ lost.T)
            mixes = np.linalg.solve(core, factor.project(centred[i] * factor.inverse_scale).T)
            centred[i][:, gaps] = odds * mixes.T @ lost / factor.inverse_scale[gaps]
            log_dets[i] += np.linalg.slogdet(core)[1]
        return log_dets


def _damping(values: Floats, shrinkage: Floats | float) -> Floats:
    return (1 - shrinkage) / (shrinkage + (1 - shrinkage) * values)


def weighted_distances(rows: Floats, centres: Floats, weights: Floats) -> Floats:
    """Squared distances (G, K, m) from K centres to m rows, under G weightings of the axes."""
    if len(centres) == 1:
        return (weights @ np.square(rows - centres).T)[:, None, :]
    pulls = (weights[:, None, :] * centres).reshape(-1, rows.shape[1]) @ rows.T
    own = (weights @ np.square(rows).T)[:, None, :] + (weights @ np.square(centres).T)[:, :, None]
    return own - 2 * pulls.reshape(own.shape)
