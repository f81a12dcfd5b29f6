"""The fitted Gaussian models, with one covariance or with one for each class.

Results are laid out classes by rows, so that work across classes runs along whole rows.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from separatrix.covariance.estimates import Covariances, PooledClass
from separatrix.covariance.forms import Covariance, DenseCovariance
from separatrix.covariance.solvers.iterative import Solution
from separatrix.data.affine import AffineMap
from separatrix.data.arrays import Floats, Ints, Mask, Rows, blocks, dense, softmax
from separatrix.data.dataset import Dataset
from separatrix.data.moments import Moments
from separatrix.data.reader import State
from separatrix.data.sample import Sample
from separatrix.errors import Notice, SeparatrixError
from separatrix.methods.gaussian.canonical import Axes
from separatrix.methods.gaussian.leave_one_out import closed_form, from_own_class, from_pooled
from separatrix.methods.gaussian.notices import notices_of
from separatrix.protocols import Contributes, HasGeometry, Head, LeavesOneOut, Settings, Updates

if TYPE_CHECKING:
    from separatrix.methods.gaussian.method import Gaussian


@dataclass(frozen=True, eq=False)
class GaussianHead(Head, HasGeometry, Contributes, Updates, LeavesOneOut):
    method: Gaussian
    covariances: Covariances
    solution: Solution
    means: Floats
    """(K, p), less the training mean."""
    axes: Axes
    pooled_further: list[PooledClass]

    @abstractmethod
    def covariance_of(self, k: int) -> Covariance: ...

    @abstractmethod
    def offsets(self, x: Floats) -> tuple[Floats, Floats]:
        """Rows less each class mean (n, K, p), with gaps completed; log determinants (K, n)."""

    @abstractmethod
    def distances(self, x: Floats) -> Floats:
        """Squared Mahalanobis distances (K, n), over the features that each row has."""

    @abstractmethod
    def _lengths(self, offsets: Floats) -> Floats: ...

    @abstractmethod
    def _marginal_likelihoods(self, offsets: Floats, log_dets: Floats) -> Floats: ...

    @property
    def geometry(self) -> Self:
        return self

    @property
    def moments(self) -> Moments:
        return self.covariances.moments

    @property
    def width(self) -> int:
        return max(self.means.shape)

    @property
    def is_textbook(self) -> bool:
        """Whether the covariances are plain sample ones, as exact distribution theory requires."""
        method = self.method
        plain = method.shrinkage == 0 and method.pooling in (0, 1) and method.components is None
        return plain and not self.pooled_further and not self.covariances.columns.floors.any()

    @property
    def settings(self) -> Settings:
        shrinkage = float(self.method.shrinkage or 0)
        return {**self.method.describe(), "shrinkage": shrinkage, "solver": self.solution.solver}

    def card(self) -> Settings:
        name, iterations, residual, _ = self.solution
        return {"solver": {"name": name, "iterations": iterations, "residual": residual}}

    def notices(self, classes: Sequence[str], features: Sequence[str]) -> list[Notice]:
        return notices_of(self, classes, features)

    def state(self) -> State:
        """The covariances are factored again on loading."""
        method, names = self.method, ("pooling", "shrinkage", "target", "divisor", "components")
        state = {"kind": method.name} | {name: getattr(method, name) for name in names}
        resampled = self.moments.state() if method.is_resampled else None
        return state | self.solution._asdict() | {"moments": resampled}

    def updated(self, added: Sample, positions: Ints, moments: Moments) -> GaussianHead:
        method = replace(self.method, solver="auto", is_unasked=False)
        moments = self.moments.updated(added, positions) if method.is_resampled else moments
        return method.estimate(Covariances(moments, method.divisor, method.target))

    def _has_closed_form(self) -> bool:
        spare_rows = self.moments.within_df > len(self.covariances.kept)
        return spare_rows and self.is_textbook and self.covariances.has_plain_form

    def centred(self, x: Floats) -> Floats:
        """The training mean is in two parts, the second of which holds what rounding left out."""
        return x - self.moments.origin - self.moments.centre

    def log_likelihoods(self, x: Rows) -> Floats:
        return self.scores(x)[: len(self.means)]

    def marginal_scores(self, x: Floats) -> Floats:
        """`scores` with missing values integrated out; canonical scores are their expectations."""
        log_likelihoods, expected = self._marginal(x)
        return np.vstack([log_likelihoods, self.axes.scaling @ expected.T])

    def marginal_fit(self, x: Floats) -> tuple[Floats, Floats]:
        """Log-likelihoods and squared distances, (K, n) each, over the values that rows have."""
        offsets, log_dets = self.offsets(x)
        lengths = self._lengths(offsets)
        return -(log_dets + lengths) / 2, lengths

    def marginal_likelihoods(self, x: Floats) -> Floats:
        return self._marginal_likelihoods(*self.offsets(x))

    def filled(self, x: Floats) -> Floats:
        """Rows with each gap replaced by its expectation, whatever the class."""
        filled = x.copy()
        gappy = np.flatnonzero(np.isnan(x).any(axis=1))
        for span in blocks(len(gappy), self.means.size):
            filled[gappy[span]] = (
                self._marginal(x[gappy[span]])[1] + self.moments.centre + self.moments.origin
            )
        return filled

    def _marginal(self, x: Floats) -> tuple[Floats, Floats]:
        offsets, log_dets = self.offsets(x)
        log_likelihoods = self._marginal_likelihoods(offsets, log_dets)
        # The training shares weigh the classes here, so that priors never move a canonical score.
        posterior = softmax(log_likelihoods + np.log(self.moments.shares)[:, None])
        return log_likelihoods, np.einsum("kn,nkj->nj", posterior, offsets + self.means)

    def _open_offsets(self, x: Floats) -> tuple[Floats, Mask]:
        missing = np.isnan(x)
        return np.where(missing[:, None], 0, self.centred(x)[:, None] - self.means), missing


@dataclass(frozen=True, eq=False)
class LinearHead(GaussianHead):
    """One covariance for all classes. Log-likelihoods are linear forms about the training mean."""

    coefficients: Floats
    """(K, p)"""
    covariance: Covariance | None
    """None where sparse data is too large for any factorisation."""

    @property
    def intercepts(self) -> Floats:
        return -0.5 * np.vecdot(self.means, self.coefficients)

    @cached_property
    def _map(self) -> AffineMap:
        matrix = np.vstack([self.coefficients, self.axes.scaling])
        offset = np.concatenate([self.intercepts, np.zeros(len(self.axes.spreads))])
        return AffineMap(matrix, offset - matrix @ self.moments.centre, self.moments.origin)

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
        linear = self.log_likelihoods(x)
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
        return self.centred(x)[:, None], slopes

    def secants(self, x: Floats, origin: Floats) -> Floats:
        return self.coefficients[None]

    def leave_one_out(self, data: Dataset) -> Floats | None:
        return closed_form(from_pooled, self, data) if self._has_closed_form() else None

    def _lengths(self, offsets: Floats) -> Floats:
        flat = offsets.reshape(-1, offsets.shape[2])
        return self.covariance_of().distances(flat).reshape(offsets.shape[:2]).T

    def _marginal_likelihoods(self, offsets: Floats, log_dets: Floats) -> Floats:
        # Completion is linear, so the offset from the training mean is the average offset.
        from_centre = np.einsum("k,nkj->nj", self.moments.shares, offsets)[:, None]
        return (self._lengths(from_centre) - self._lengths(offsets)) / 2


@dataclass(frozen=True, eq=False)
class QuadraticHead(GaussianHead):
    """A covariance for each class. Log-likelihoods are -(log determinant + distance) / 2."""

    by_class: list[Covariance]

    @cached_property
    def _log_dets(self) -> Floats:
        return np.array([[covariance.log_det] for covariance in self.by_class])

    @cached_property
    def _map(self) -> AffineMap:
        """The canonical axes, after every class's whitener if all of them are dense."""
        matrices, offsets = [self.axes.scaling], [np.zeros(len(self.axes.spreads))]
        whiteners = [c.whitener.T for c in self.by_class if isinstance(c, DenseCovariance)]
        if len(whiteners) == len(self.by_class):
            matrices += whiteners
            offsets += [-white @ mean for white, mean in zip(whiteners, self.means, strict=True)]
        matrix, offset = np.vstack(matrices), np.concatenate(offsets)
        return AffineMap(matrix, offset - matrix @ self.moments.centre, self.moments.origin)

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
            for k, covariance in enumerate(self.by_class):
                likelihoods[k] = covariance.distances(centred - self.means[k])
        likelihoods += self._log_dets
        likelihoods *= -0.5
        return scores

    def covariance_of(self, k: int) -> Covariance:
        return self.by_class[k]

    def offsets(self, x: Floats) -> tuple[Floats, Floats]:
        offsets, missing = self._open_offsets(x)
        log_dets = [c.complete(offsets[:, k : k + 1], missing) for k, c in enumerate(self.by_class)]
        return offsets, np.array(log_dets)

    def distances(self, x: Floats) -> Floats:
        if np.isnan(x).any():
            return self._lengths(self.offsets(x)[0])
        return (-2 * self.log_likelihoods(x) - self._log_dets).clip(min=0)

    def terms(self, x: Floats) -> tuple[Floats, Floats]:
        offsets = self.offsets(x)[0] if np.isnan(x).any() else self._open_offsets(x)[0]
        pulls = [covariance.solve(offsets[:, k]) for k, covariance in enumerate(self.by_class)]
        return self.centred(x)[:, None] - self.means, -0.5 * np.stack(pulls, axis=1)

    def secants(self, x: Floats, origin: Floats) -> Floats:
        """A quadratic changes by its gradient at the midpoint."""
        return 2 * self.terms((x + origin) / 2)[1]

    def leave_one_out(self, data: Dataset) -> Floats | None:
        return closed_form(from_own_class, self, data) if self._has_closed_form() else None

    def _lengths(self, offsets: Floats) -> Floats:
        return np.array([c.distances(offsets[:, k]) for k, c in enumerate(self.by_class)])

    def _marginal_likelihoods(self, offsets: Floats, log_dets: Floats) -> Floats:
        return -(log_dets + self._lengths(offsets)) / 2
