"""The methods that a pool may draw on, and their settings, by the shape of the data."""

from separatrix.covariance.estimates import Covariances
from separatrix.data.arrays import is_sparse
from separatrix.data.dataset import Dataset
from separatrix.data.sample import Sample
from separatrix.methods.centroids import ShrunkenCentroids
from separatrix.methods.gaussian.method import Gaussian
from separatrix.methods.kernel_ridge.method import KernelRidge
from separatrix.options import TrainingOptions
from separatrix.protocols import Method

MEMBERS: frozendict[str, type[Method]] = frozendict(
    lda=Gaussian, rda=Gaussian, centroids=ShrunkenCentroids, kernel_ridge=KernelRidge
)
"""By the `kind` in a head's state."""
SHRINKAGES = (1e-6, 1e-4, 0.001, 0.01, 0.04, 0.15, 0.4, 0.8, 1.0)
POOLING = 0.1
LEAST_ROWS, MOST_CLASSES = 15, 100


def can_pool(options: TrainingOptions, rows: Dataset) -> bool:
    """An option that pins down the one Gaussian model leaves `auto` to tune only the rest of it."""
    pinned = options.shrinkage is not None or options.components or options.temperature
    suits = not is_sparse(rows.x) and len(rows) >= LEAST_ROWS and len(rows.classes) <= MOST_CLASSES
    # Leave-one-out would have to repeat the whole search for every row.
    is_ruled_out = options.calibration == "off" or options.validation == "loo"
    return options.method == "auto" and suits and not (pinned or is_ruled_out)


def candidates(options: TrainingOptions, sample: Sample) -> list[Method]:
    """LDA comes first, and plain LDA before all, if it exists. Kernels come last."""
    target, divisor = options.shrinkage_target or "diagonal", options.divisor
    covariances = Covariances.of(sample.without_empty_classes(), divisor, target)
    moments = covariances.moments

    def gaussians(pooling: float, shrinkages: tuple[float, ...]) -> list[Method]:
        return [Gaussian(pooling, own, target, divisor, options.solver) for own in shrinkages]

    if not options.keep_rows and moments.holds_rows:  # Any covariance would be made of the rows.
        return [*gaussians(1.0, (1.0,)), *ShrunkenCentroids.grid(options, sample)]
    found = gaussians(1.0, (0.0,) * covariances.has_plain_form + SHRINKAGES)
    # Each class's covariance costs a factorisation in every fold.
    is_affordable = len(moments.counts) * len(covariances.kept) ** 3 <= 5e7
    if covariances.has_plain_form and moments.has_class_scatter and is_affordable:
        found += gaussians(POOLING, SHRINKAGES)
    else:
        found += ShrunkenCentroids.grid(options, sample)
    return [*found, *KernelRidge.grid(options, sample)] if options.keep_rows else found
