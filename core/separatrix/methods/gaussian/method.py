"""LDA, QDA and everything between them are one estimator, which needs only moments."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from separatrix.covariance.estimates import Covariances
from separatrix.covariance.forms import Covariance
from separatrix.covariance.ledoit_wolf import ledoit_wolf
from separatrix.covariance.solvers.iterative import AIM, ROUGH_AIM, SOLVERS, Solution, solve_means
from separatrix.data.arrays import Floats, Rows, dense, has_gaps
from separatrix.data.dataset import Dataset
from separatrix.data.moments import Moments
from separatrix.data.reader import Reader
from separatrix.data.sample import Sample
from separatrix.errors import SeparatrixError
from separatrix.methods.gaussian import grid
from separatrix.methods.gaussian.canonical import canonical_axes, reduced_rank
from separatrix.methods.gaussian.heads import GaussianHead, LinearHead, QuadraticHead
from separatrix.methods.gaussian.sweep import integrate_gaps, sweep
from separatrix.options import TrainingOptions
from separatrix.protocols import Method, Settings


@dataclass(frozen=True)
class Gaussian(Method):
    """Class k has covariance (1 - shrinkage) A + shrinkage T, where T is A's diagonal or its mean
    variance, and A = (1 - pooling) S_k + pooling S."""

    pooling: float = 1.0
    shrinkage: float | None = 0.0
    """None stands for Ledoit and Wolf's."""
    target: str = "diagonal"
    divisor: str = "unbiased"
    solver: str = "auto"
    components: int | None = None
    is_favoured: bool = field(default=False, compare=False)
    is_unasked: bool = field(default=False, compare=False)
    """Whether any shrinkage would come as a surprise, and so deserves a warning."""
    is_resampled: bool = field(default=False, compare=False)
    """Whether it is fitted to other moments than those that the model keeps."""
    aim: float = field(default=AIM, compare=False)
    """The residual at which an iterative solver stops."""

    @classmethod
    def grid(cls, options: TrainingOptions, sample: Sample) -> list[Self]:
        target, divisor = options.shrinkage_target or "diagonal", options.divisor
        if options.kernel:  # Its features do not exist until its gamma is chosen.
            settings = [(1.0, shrinkage) for shrinkage in grid.shrinkages(options, grid.KERNEL)]
        else:
            present = sample.without_empty_classes()
            settings = grid.settings(options, Covariances.of(present, divisor, target))
        fixed = target, divisor, options.solver, options.components
        is_auto, is_unasked = options.method == "auto", not options.shrinkage
        return [cls(p, s, *fixed, is_auto and (p, s) == (1, 0), is_unasked) for p, s in settings]

    def fit(self, sample: Sample) -> GaussianHead:
        rows = sample.rows if self.solver in SOLVERS and sample.is_at_hand else None
        method = replace(self, is_resampled=True) if sample.real else self
        covariances = Covariances.of(sample, self.divisor, self.target)
        return method._with_intensity(sample).estimate(covariances, rows)

    def estimate(
        self,
        covariances: Covariances,
        rows: Dataset | None = None,
        solution: Solution | None = None,
    ) -> GaussianHead:
        """Least squares needs the `rows`; a stored `solution` spares solving again."""
        if covariances.moments.is_diagonal and self.shrinkage != 1:
            raise SeparatrixError(
                "needs_rows",
                "With more features than rows, a covariance is stored as the rows themselves. "
                "With keep_rows=false, use method=auto or shrinkage=1.",
            )
        if covariances.too_few_rows and not self.shrinkage:
            raise SeparatrixError(
                "too_few_rows",
                f"{covariances.moments.total:g} rows are too few for {len(covariances.kept):,} "
                "features without shrinkage. Give more rows, or a model with shrinkage above 0.",
            )
        try:
            return self._head(covariances, float(self.shrinkage or 0), rows, solution)
        except np.linalg.LinAlgError:
            raise SeparatrixError(
                "singular_covariance",
                f"With shrinkage={self.shrinkage:g} the covariance is singular to working "
                "precision. Raise shrinkage, or use shrinkage=cv.",
            ) from None

    def _head(
        self,
        covariances: Covariances,
        shrinkage: float,
        rows: Dataset | None,
        solution: Solution | None,
    ) -> GaussianHead:
        moments, is_linear = covariances.moments, self.pooling == 1
        means = moments.means - moments.centre
        # LDA's axes must span its decisions. Otherwise they are the textbook ones if those exist.
        for_axes = shrinkage * (is_linear or not covariances.has_plain_form)
        pooled, ran = covariances.pooled.covariances(for_axes, self.solver)
        if solution is None and (not pooled or (is_linear and self.solver in SOLVERS)):
            solution = solve_means(
                covariances, shrinkage, self.solver, rows, ran if pooled else None, self.aim
            )
        solution = solution or Solution(ran)
        if (coefficients := solution.coefficients) is None:
            coefficients = _factored(pooled)[0].solve(means)
        axes = canonical_axes(means, coefficients, moments.counts)
        if not is_linear:
            stacks, pooled_further = covariances.by_class(self.pooling, shrunk=shrinkage > 0)
            own = [*_factored(stack.covariances(shrinkage, self.solver)[0]) for stack in stacks]
            return QuadraticHead(self, covariances, solution, means, axes, pooled_further, own)
        if self.components is not None:
            means, coefficients, axes = reduced_rank(means, moments.counts, axes, self.components)
        covariance = pooled[0] if pooled else None
        return LinearHead(self, covariances, solution, means, axes, [], coefficients, covariance)

    def _with_intensity(self, sample: Sample) -> Self:
        if self.shrinkage is not None:
            return self
        real = sample.observed
        found = ledoit_wolf(real.rows, real.moments, self.target, by_class=self.pooling == 0)
        return replace(self, shrinkage=found)

    @classmethod
    def score_grid(cls, grid: Sequence[Self], sample: Sample, x: Rows) -> tuple[Floats, Floats]:
        covariances = Covariances.of(sample, grid[0].divisor, grid[0].target)
        methods = [one._with_intensity(sample)._direct() for one in grid]
        if not has_gaps(x):
            return sweep(covariances, x, methods)
        found = sweep(covariances, rough_lda(sample.moments).filled(dense(x)), methods)
        integrate_gaps(covariances, dense(x), methods, *found)
        return found

    @classmethod
    def restore(cls, state: Reader, moments: Moments) -> GaussianHead:
        shape = moments.means.shape
        if is_resampled := "moments" in state:
            moments = Moments.restore(state.child("moments"), *shape)
        method = cls(
            state.number("pooling", 0, 1),
            state.number("shrinkage", 0, 1),
            state.text("target", "diagonal", "spherical"),
            state.text("divisor", "unbiased", "mle"),
            state.text("solver"),
            int(state.number("components", 1, 1e9)) if "components" in state else None,
            is_resampled=is_resampled,
        )
        solution = Solution(
            method.solver,
            int(state.number("iterations", 0, 1e15)) if "iterations" in state else None,
            state.number("residual", 0) if "residual" in state else None,
            state.array("coefficients", *shape) if "coefficients" in state else None,
        )
        return method.estimate(Covariances(moments, method.divisor, method.target), None, solution)

    @property
    def name(self) -> str:
        return "lda" if self.pooling == 1 else "qda" if self.pooling == 0 else "rda"

    def describe(self) -> Settings:
        return {"method": self.name, "pooling": self.pooling, "shrinkage": self.shrinkage}

    @property
    def risk(self) -> float:
        """Plain LDA has the least; then come the others, by distance from a middling LDA."""
        is_plain = (self.pooling, self.shrinkage) == (1, 0)
        return -1 if is_plain else (self.pooling != 1) + abs((self.shrinkage or 0) - 0.5)

    def is_milder_than(self, other: Self) -> bool:
        return self.pooling == other.pooling and (self.shrinkage or 0) < (other.shrinkage or 0)

    def for_fold(self, sample: Sample) -> Self | None:
        if self.shrinkage == 0:
            present = sample.without_empty_classes()
            if Covariances.of(present, self.divisor, self.target).too_few_rows:
                return None
        return self._direct()

    def _direct(self) -> Self:
        """Only the final fit uses the solver asked for, and iterates to full precision."""
        return replace(self, solver="auto", aim=ROUGH_AIM)


def reference_lda(
    moments: Moments, like: GaussianHead | None = None, shrunk: bool = False
) -> GaussianHead:
    """The LDA that describes these moments: plain if they allow, or else shrunk `like` a head."""
    own = like.method if like else Gaussian()
    is_same = like and like.covariances.moments is moments
    covariances = (
        like.covariances if like and is_same else Covariances(moments, own.divisor, own.target)
    )
    shrinkage = own.shrinkage or (1.0 if moments.is_diagonal else 0.5) * covariances.too_few_rows
    shrinkage *= shrunk or not covariances.has_plain_form
    if like and is_same and (own.pooling, own.shrinkage, own.components) == (1, shrinkage, None):
        return like
    return Gaussian(1.0, shrinkage, own.target, own.divisor).estimate(covariances)


def rough_lda(moments: Moments) -> GaussianHead:
    """LDA with just enough shrinkage for its shape, to impute rows with."""
    covariances = Covariances(moments.without_empty_classes())
    ratio = len(covariances.kept) / moments.within_df
    return Gaussian(shrinkage=min(1.0, max(1e-6, ratio**2))).estimate(covariances)


def _factored(covariances: list[Covariance]) -> list[Covariance]:
    if not covariances:
        raise SeparatrixError(
            "sparse_model",
            "Sparse data of this size is solved iteratively, which needs method=lda and a "
            "covariance far from singular. Use method=lda with shrinkage=0.1 or more.",
        )
    return covariances
