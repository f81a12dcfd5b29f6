"""Means and covariances that outliers cannot move: those of the rows that the MCD finds regular."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.covariance.mcd import COVERAGE, consistency, regular_rows
from separatrix.data.arrays import Floats, Ints, Mask, dense, grouped
from separatrix.data.dataset import Dataset, reweighted
from separatrix.data.sample import RowSample, Sample
from separatrix.errors import Notice, SeparatrixError, listed
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, StepSpec


@dataclass(frozen=True)
class Robust(StepSpec):
    by_class: bool
    option = "covariance=robust"

    @classmethod
    def grid(cls, options: TrainingOptions) -> list[Self]:
        return [cls(options.method == "qda")] * (options.covariance == "robust")

    def fit(self, sample: Sample) -> Prepared:
        """The head gets the regular rows. Priors and the analysis still rest on them all."""
        data, rng = sample.rows, np.random.default_rng(sample.scheme.seed)
        x, regular = dense(data.x).copy(), np.zeros(len(data), bool)
        members = [rows for rows in grouped(data.codes, len(data.classes)) if len(rows)]
        for rows in members if self.by_class else [np.arange(len(data))]:
            regular[rows], x[rows] = _trimmed(data.take(rows), rng)
        kept = replace(data, x=x).take(np.flatnonzero(regular))
        kept = replace(kept, weights=reweighted(kept.codes, kept.frequencies, data.counts))
        trimmed = RowSample(kept, sample.scheme, real=sample.observed)
        return Prepared(trimmed, notices=_notices(data, regular))


def _trimmed(data: Dataset, rng: np.random.Generator) -> tuple[Mask, Floats]:
    """Which rows are regular; and all rows, spread out to make up for the tails that were cut."""
    x, codes = dense(data.x), np.unique(data.codes, return_inverse=True)[1]
    members = grouped(codes, int(codes.max()) + 1)
    offsets = x - np.array([np.median(x[rows], axis=0) for rows in members])[codes]
    spreads = np.median(np.abs(offsets), axis=0)
    # Where most values are tied, as in a dummy, the tightest half would have no spread at all.
    measured = np.flatnonzero(spreads > 0)
    if not len(measured):
        return np.ones(len(x), bool), x
    _require_rows(data, len(members), len(measured))
    regular = regular_rows(offsets[:, measured] / spreads[measured], codes, rng)
    means = _means(x, codes, data.frequencies * regular)[codes]
    stretch = np.where(spreads > 0, consistency(len(measured), COVERAGE) ** 0.5 - 1, 0)
    return regular, x + (x - means) * stretch


def _means(x: Floats, codes: Ints, weights: Floats) -> Floats:
    members = grouped(codes, int(codes.max()) + 1)
    return np.array([np.average(x[rows], axis=0, weights=weights[rows]) for rows in members])


def _require_rows(data: Dataset, class_count: int, width: int) -> None:
    if len(data) < (least := 2 * width + class_count):
        whose = (
            f"class {listed([data.classes[data.codes[0]]])} has"
            if class_count == 1
            else "there are"
        )
        raise SeparatrixError(
            "too_few_rows",
            f"covariance=robust needs {least:,} rows for {width:,} features, and {whose} "
            f"{len(data):,}. Add rows, or reduce the features with pca_components.",
        )


def _notices(data: Dataset, regular: Mask) -> tuple[Notice, ...]:
    message = (
        f"{np.count_nonzero(~regular):,} of {len(data):,} rows lie outside the robust "
        f"{COVERAGE:.1%} ellipsoid of their class, and had no say in the means and covariances: "
        f"row {listed(data.numbers[~regular].tolist())}."
    )
    return () if regular.all() else (Notice("robust_trimmed", message),)
