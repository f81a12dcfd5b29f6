"""Fit a head to moments: LDA, QDA and everything between them are one estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from separatrix.data.arrays import Floats
from separatrix.data.dataset import Dataset
from separatrix.data.moments import Moments
from separatrix.data.scatter import CentredRows
from separatrix.errors import Notice, SeparatrixError, listed
from separatrix.gaussian.canonical import Axes, canonical_axes
from separatrix.gaussian.covariance import Covariance
from separatrix.gaussian.family import Family, Rescue, among_present
from separatrix.gaussian.heads import Head, LinearHead, QuadraticHead
from separatrix.gaussian.low_rank import RowBlend
from separatrix.gaussian.solvers import iterative
from separatrix.gaussian.solvers.iterative import Solution


class Estimator(NamedTuple):
    """Class k has covariance (1 - shrinkage) A + shrinkage T, where T is A's diagonal or its mean
    variance, and A = (1 - pooling) S_k + pooling S."""

    pooling: float = 1.0
    shrinkage: float = 0.0
    target: str = "diagonal"
    divisor: str = "unbiased"
    solver: str = "auto"
    components: int | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Estimate:
    head: Head
    family: Family
    estimator: Estimator
    solution: Solution
    rescues: tuple[Rescue, ...] = ()

    @property
    def is_textbook(self) -> bool:
        """Whether the covariances are plain sample ones, as exact distribution theory requires."""
        plain = self.estimator.shrinkage == 0 and self.estimator.pooling in (0, 1)
        whole = self.estimator.components is None and not self.family.columns.floors.any()
        return plain and whole and not self.rescues

    def notices(self, classes: Sequence[str], features: Sequence[str]) -> list[Notice]:
        notices = self.family.columns.notices(features)
        if self.rescues:
            culprits = sorted({j for rescue in self.rescues for j in rescue.features.tolist()})
            cause = f"nothing varies along {listed(features[j] for j in culprits)}"
            message = (
                f"Class {listed(classes[rescue.code] for rescue in self.rescues)} has a singular "
                f"covariance ({cause if culprits else 'one row'}), so it was pooled toward the "
                f"common one, by {listed(f'{rescue.pooling:.2g}' for rescue in self.rescues)}."
            )
            notices.append(Notice("singular_class", message))
        asked, ran = self.estimator.solver, self.solution.solver
        if asked not in ("auto", ran):
            why = "does not apply here" if self.solution.residual is None else "did not converge"
            notices.append(
                Notice("solver_replaced", f"solver={asked} {why}, so {ran} ran instead.")
            )
        return notices


def estimate(
    family: Family,
    estimator: Estimator,
    rows: Dataset | None = None,
    solution: Solution | None = None,
) -> Estimate:
    """Fit a head. Least squares needs the `rows`; a stored `solution` spares solving again."""
    if family.too_few_rows and not estimator.shrinkage:
        raise SeparatrixError(
            "too_few_rows",
            f"{family.moments.total:g} rows are too few for {len(family.kept):,} features without "
            "shrinkage. Give more rows, or a model with shrinkage above 0.",
        )
    moments = family.moments
    centre = moments.centre
    means = moments.means - centre
    try:
        # LDA's axes must span its decisions. Otherwise they are the textbook ones if those exist.
        for_axes = estimator.shrinkage * (estimator.pooling == 1 or not family.has_plain_form)
        pooled, ran = family.pooled.covariances(for_axes, estimator.solver)
        if solution is None:
            solution = _solve(family, estimator, means, rows, ran if pooled else None)
        coefficients = solution.coefficients
        if coefficients is None:
            coefficients = _factored(pooled)[0].solve(means)
        axes = canonical_axes(means, coefficients, moments.counts)
        place = (moments.origin, centre)
        if estimator.pooling < 1:
            covariances, rescues = _class_covariances(family, estimator)
            quadratic = QuadraticHead(*place, means, moments.shares, axes, covariances)
            return Estimate(quadratic, family, estimator, solution, rescues)
    except np.linalg.LinAlgError:
        raise SeparatrixError(
            "singular_covariance",
            f"With shrinkage={estimator.shrinkage:g} the covariance is singular to working "
            "precision. Raise shrinkage, or use shrinkage=cv.",
        ) from None
    if estimator.components is not None:
        means, coefficients, axes = _reduced(means, moments, axes, estimator.components)
    intercepts = -0.5 * np.vecdot(means, coefficients)
    covariance = pooled[0] if pooled else None
    linear = LinearHead(*place, means, moments.shares, axes, coefficients, intercepts, covariance)
    return Estimate(linear, family, estimator, solution)


def study_estimate(moments: Moments, fit: Estimate, is_kernel: bool) -> Estimate:
    """The LDA that the analysis describes: plain if the rows allow, or else shrunk as `fit` is."""
    own, family = fit.estimator, fit.family
    if moments is not family.moments:
        family = Family(moments, own.divisor, own.target)
    shrinkage = (
        0.0
        if family.has_plain_form and not is_kernel
        else own.shrinkage or 0.5 * family.too_few_rows
    )
    if family is fit.family and (own.pooling, own.shrinkage, own.components) == (
        1,
        shrinkage,
        None,
    ):
        return fit
    return estimate(family, Estimator(1.0, shrinkage, own.target, own.divisor))


def steady_head(moments: Moments) -> Head:
    """LDA with just enough shrinkage for its shape: a rough model to impute and screen rows."""
    family = Family(among_present(moments)[0])
    ratio = len(family.kept) / moments.within_df
    return estimate(family, Estimator(shrinkage=min(1.0, max(1e-6, ratio**2)))).head


def _factored(covariances: list[Covariance]) -> list[Covariance]:
    if not covariances:
        raise SeparatrixError(
            "sparse_model",
            "Sparse data of this size is solved iteratively, which needs method=lda and a "
            "covariance far from singular. Use method=lda with shrinkage=0.1 or more.",
        )
    return covariances


def _class_covariances(
    family: Family, estimator: Estimator
) -> tuple[tuple[Covariance, ...], tuple[Rescue, ...]]:
    blends, rescues = family.by_class(estimator.pooling, shrunk=estimator.shrinkage > 0)
    covariances = []
    for blend in blends:
        covariances += _factored(blend.covariances(estimator.shrinkage, estimator.solver)[0])
    return tuple(covariances), tuple(rescues)


def _solve(
    family: Family, estimator: Estimator, means: Floats, rows: Dataset | None, direct: str | None
) -> Solution:
    """Try the iterative solver asked for; fall back on the `direct` one, or else on `cg`."""
    wanted = [estimator.solver] if estimator.solver in iterative.SOLVERS else []
    if direct and not (wanted and estimator.pooling == 1):
        return Solution(direct)
    blend, moments = family.pooled, family.moments
    factor = blend if isinstance(blend, RowBlend) else None
    if factor is None and rows is not None:
        centred = CentredRows(
            rows.x, rows.codes, moments.means + moments.origin, rows.frequencies**0.5
        )
        factor = RowBlend(
            centred, np.full(len(rows), family.pooled_divisor**-0.5), blend.inverse_scale
        )
    # Unshrunk, a separator's floor is all the variance that the sparse rows lack.
    ridge = np.full(means.shape[1], estimator.shrinkage)
    if isinstance(blend, RowBlend) and not estimator.shrinkage:
        ridge = family.columns.floors * blend.inverse_scale**2
    scaled_means = means * blend.inverse_scale
    system = iterative.System(
        blend.times, factor, estimator.shrinkage, ridge, scaled_means, moments.counts
    )
    tolerance = iterative.TOLERANCE if direct else iterative.LAST_RESORT_TOLERANCE
    for solver in dict.fromkeys(wanted if direct else [*wanted, "cg"]):
        solution = iterative.solve(system, solver, tolerance)
        if solution.coefficients is not None:
            return solution._replace(coefficients=solution.coefficients * blend.inverse_scale)
    return solution._replace(solver=direct or solver)


def _reduced(means: Floats, moments: Moments, axes: Axes, rank: int) -> tuple[Floats, Floats, Axes]:
    """Reduced-rank LDA: the Gaussian model whose means lie on the first canonical axes."""
    axes = Axes(axes.scaling[:rank], axes.spreads[:rank], axes.centroids[:, :rank])
    loadings = (moments.counts * axes.centroids.T) @ means / axes.spreads[:, None]
    return axes.centroids @ loadings, axes.centroids @ axes.scaling, axes
