"""A head turns rows into class log-likelihoods and canonical scores. It knows nothing of priors.

Results are laid out classes by rows, so that work across classes runs along whole rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from separatrix.data.arrays import Floats, Mask, Rows, blocks, dense, is_sparse, softmax
from separatrix.errors import SeparatrixError
from separatrix.gaussian.canonical import Axes
from separatrix.gaussian.covariance import Covariance, DenseCovariance


@dataclass(frozen=True, eq=False)
class AffineMap:
    """`matrix` (x - origin) + `offset`, as one product wherever that is accurate."""

    matrix: Floats
    offset: Floats
    origin: Floats

    @cached_property
    def _folded_offset(self) -> Floats:
        return (self.offset - self.matrix @ self.origin)[:, None]

    @cached_property
    def _must_centre(self) -> bool:
        return bool((np.abs(self.matrix) @ np.abs(self.origin)).max(initial=0) > 1e3)

    def __call__(self, x: Rows) -> Floats:
        if self._must_centre and not is_sparse(x):
            mapped = self.matrix @ (x - self.origin).T
            mapped += self.offset[:, None]
        else:
            mapped = (
                self.matrix.dot(x.T)
                if x.shape[0] == 1 and type(x) is np.ndarray
                else self.matrix @ x.T
            )
            mapped += self._folded_offset
        return mapped


@dataclass(frozen=True, eq=False)
class Head(ABC):
    origin: Floats
    """(p,): the training mean, to within `centre`, which holds what rounding left out."""
    centre: Floats
    means: Floats
    """(K, p), centred."""
    shares: Floats
    axes: Axes

    @abstractmethod
    def scores(self, x: Rows) -> Floats:
        """Log-likelihoods, then canonical scores: (K + r, n). A gap leaves them not finite."""

    @abstractmethod
    def covariance_of(self, k: int) -> Covariance: ...

    @abstractmethod
    def offsets(self, x: Floats) -> tuple[Floats, Floats]:
        """Rows less each class mean (n, K, p), with gaps completed; log determinants (K, n)."""

    @abstractmethod
    def distances(self, x: Floats) -> Floats:
        """Squared Mahalanobis distances (K, n), over the features that each row has."""

    @abstractmethod
    def terms(self, x: Floats) -> tuple[Floats, Floats]:
        """Points (K, p) and slopes (n, K, p): feature j adds (x - point)_j slope_j to a class."""

    @abstractmethod
    def _marginal_likelihoods(self, offsets: Floats, log_dets: Floats) -> Floats: ...

    @property
    def width(self) -> int:
        """Cells that scoring one row needs at once."""
        return max(self.means.shape)

    def centred(self, x: Floats) -> Floats:
        return x - self.origin - self.centre

    def marginal_scores(self, x: Floats) -> Floats:
        """`scores` with missing values integrated out; canonical scores are their expectations."""
        log_likelihoods, expected = self._marginal(x)
        return np.vstack([log_likelihoods, self.axes.scaling @ expected.T])

    def filled(self, x: Floats) -> Floats:
        """Rows with each gap replaced by its expectation, whatever the class."""
        filled = x.copy()
        gappy = np.flatnonzero(np.isnan(x).any(axis=1))
        for span in blocks(len(gappy), self.means.size):
            filled[gappy[span]] = self._marginal(x[gappy[span]])[1] + self.centre + self.origin
        return filled

    def _marginal(self, x: Floats) -> tuple[Floats, Floats]:
        offsets, log_dets = self.offsets(x)
        log_likelihoods = self._marginal_likelihoods(offsets, log_dets)
        # The training shares weigh the classes here, so that priors never move a canonical score.
        posterior = softmax(log_likelihoods + np.log(self.shares)[:, None])
        return log_likelihoods, np.einsum("kn,nkj->nj", posterior, offsets + self.means)

    def _open_offsets(self, x: Floats) -> tuple[Floats, Mask]:
        missing = np.isnan(x)
        return np.where(missing[:, None], 0, self.centred(x)[:, None] - self.means), missing


@dataclass(frozen=True, eq=False)
class LinearHead(Head):
    """One covariance for all classes. Log-likelihoods are linear forms about the training mean."""

    coefficients: Floats
    """(K, p)"""
    intercepts: Floats
    covariance: Covariance | None
    """None where sparse data is too large for any factorisation."""

    @cached_property
    def _map(self) -> AffineMap:
        matrix = np.vstack([self.coefficients, self.axes.scaling])
        offset = np.concatenate([self.intercepts, np.zeros(len(self.axes.spreads))])
        return AffineMap(matrix, offset - matrix @ self.centre, self.origin)

    def scores(self, x: Rows) -> Floats:
        return self._map(x)

    def covariance_of(self, k: int = 0) -> Covariance:
        if self.covariance is None:
            raise SeparatrixError(
                "sparse_model",
                "distance, typicality and missing values need the whole covariance, which sparse "
                "data of this size does not allow. Leave them out, or fit fewer features.",
            )
        return self.covariance

    def offsets(self, x: Floats) -> tuple[Floats, Floats]:
        offsets, missing = self._open_offsets(x)
        return offsets, self.covariance_of().complete(offsets, missing)[None]

    def distances(self, x: Floats) -> Floats:
        covariance, gappy = self.covariance_of(), np.isnan(x).any(axis=1)
        linear = self.scores(x)[: len(self.means)]
        distances = (covariance.distances(self.centred(x)) - 2 * linear).clip(min=0)
        if gappy.any():
            distances[:, gappy] = self._lengths(self.offsets(x[gappy])[0])
        return distances

    def terms(self, x: Floats) -> tuple[Floats, Floats]:
        slopes = np.tile(self.coefficients, (len(x), 1, 1))
        if (missing := np.isnan(x)).any():
            means = np.where(missing[:, None], 0, self.means)
            self.covariance_of().complete(means, missing)
            slopes = self.covariance_of().solve(means.reshape(-1, x.shape[1])).reshape(means.shape)
        return np.zeros_like(self.means), slopes

    def _lengths(self, offsets: Floats) -> Floats:
        flat = offsets.reshape(-1, offsets.shape[2])
        return self.covariance_of().distances(flat).reshape(offsets.shape[:2]).T

    def _marginal_likelihoods(self, offsets: Floats, log_dets: Floats) -> Floats:
        # Completion is linear, so the offset from the training mean is the average offset.
        from_centre = np.einsum("k,nkj->nj", self.shares, offsets)[:, None]
        return (self._lengths(from_centre) - self._lengths(offsets)) / 2


@dataclass(frozen=True, eq=False)
class QuadraticHead(Head):
    """A covariance for each class. Log-likelihoods are -(log determinant + distance) / 2."""

    covariances: tuple[Covariance, ...]

    @cached_property
    def _log_dets(self) -> Floats:
        return np.array([[covariance.log_det] for covariance in self.covariances])

    @cached_property
    def _map(self) -> AffineMap:
        """The canonical axes, after every class's whitener if all of them are dense."""
        matrices, offsets = [self.axes.scaling], [np.zeros(len(self.axes.spreads))]
        whiteners = [c.whitener.T for c in self.covariances if isinstance(c, DenseCovariance)]
        if len(whiteners) == len(self.covariances):
            matrices += whiteners
            offsets += [-white @ mean for white, mean in zip(whiteners, self.means, strict=True)]
        matrix, offset = np.vstack(matrices), np.concatenate(offsets)
        return AffineMap(matrix, offset - matrix @ self.centre, self.origin)

    @property
    def width(self) -> int:
        return max(self._map.matrix.shape)

    def scores(self, x: Rows) -> Floats:
        mapped, class_count, rank = self._map(x), len(self.means), len(self.axes.spreads)
        scores = np.empty((class_count + rank, mapped.shape[1]))
        scores[class_count:] = mapped[:rank]
        likelihoods = scores[:class_count]
        if len(mapped) > rank:
            white = mapped[rank:].reshape(class_count, -1, mapped.shape[1])
            np.einsum("kjn,kjn->kn", white, white, out=likelihoods)
        else:
            centred = self.centred(dense(x))
            for k, covariance in enumerate(self.covariances):
                likelihoods[k] = covariance.distances(centred - self.means[k])
        likelihoods += self._log_dets
        likelihoods *= -0.5
        return scores

    def covariance_of(self, k: int) -> Covariance:
        return self.covariances[k]

    def offsets(self, x: Floats) -> tuple[Floats, Floats]:
        offsets, missing = self._open_offsets(x)
        log_dets = [
            c.complete(offsets[:, k : k + 1], missing) for k, c in enumerate(self.covariances)
        ]
        return offsets, np.array(log_dets)

    def distances(self, x: Floats) -> Floats:
        if np.isnan(x).any():
            return self._lengths(self.offsets(x)[0])
        return (-2 * self.scores(x)[: len(self.means)] - self._log_dets).clip(min=0)

    def terms(self, x: Floats) -> tuple[Floats, Floats]:
        offsets = self.offsets(x)[0] if np.isnan(x).any() else self._open_offsets(x)[0]
        pulls = [covariance.solve(offsets[:, k]) for k, covariance in enumerate(self.covariances)]
        return self.means, -0.5 * np.stack(pulls, axis=1)

    def _lengths(self, offsets: Floats) -> Floats:
        return np.array([c.distances(offsets[:, k]) for k, c in enumerate(self.covariances)])

    def _marginal_likelihoods(self, offsets: Floats, log_dets: Floats) -> Floats:
        return -(log_dets + self._lengths(offsets)) / 2
