"""Missing values in training rows. Rows to be scored need none of this: gaps are integrated out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.covariance.forms import DenseCovariance
from separatrix.data.accumulate import moments_of
from separatrix.data.arrays import Floats, Mask, blocks, grouped, has_gaps
from separatrix.data.dataset import Dataset
from separatrix.data.moments import Moments, merge
from separatrix.data.sample import Sample
from separatrix.errors import Notice, SeparatrixError, listed
from separatrix.methods.gaussian.method import rough_lda
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, StepSpec

MOST_DONORS = 2000


@dataclass(frozen=True)
class Imputation(StepSpec):
    how: str
    option = ""

    @classmethod
    def grid(cls, options: TrainingOptions) -> list[Self]:
        return [cls(options.missing)]

    def fit(self, sample: Sample) -> Prepared:
        rows, notices = without_gaps(sample.rows, self.how, sample.scheme.seed)
        return Prepared(sample.with_rows(rows) if notices else sample, notices=tuple(notices))


def without_gaps(
    data: Dataset, how: str, seed: int, known: Moments | None = None
) -> tuple[Dataset, list[Notice]]:
    """Complete rows, by the rule `how`. `known` sums up earlier rows, which inform it too."""
    if not has_gaps(data.x):
        return data, []
    missing = np.isnan(data.x)
    gappy = missing.any(axis=1)
    columns = listed(data.features[j] for j in np.flatnonzero(missing.any(axis=0)))
    if how == "error" or (how == "drop" and gappy.all()):
        raise SeparatrixError(
            "missing_values",
            f"Values are missing in row {listed(data.numbers[gappy])}, column {columns}. "
            "Fill them in, or use missing=chained to impute them.",
        )
    if how == "drop":
        message = f"Left out {gappy.sum():,} rows with missing values in {columns}."
        return data.take(np.flatnonzero(~gappy)), [Notice("rows_dropped", message)]
    rng = np.random.default_rng(seed)
    filled = _class_means(data, missing, known)
    if known is None and (scarce := _scarce(missing, len(data.classes))).any():
        _draw_alone(data, filled, missing & scarce, rng)
        data = replace(data, x=np.where(scarce, filled, data.x))
    if how == "knn" and known is None:
        _by_neighbours(data, filled, gappy, rng)
    else:
        _by_chained_equations(data, filled, np.isnan(data.x), known, rng)
    message = f"Imputed {missing.sum():,} missing values in {columns} (missing={how})."
    return replace(data, x=filled), [Notice("imputed", message)]


def _scarce(missing: Mask, class_count: int) -> Mask:
    """Columns that are mostly empty, with too few values to be regressed on the others."""
    given = len(missing) - missing.sum(axis=0)
    return (given < len(missing) / 2) & (given < 5 * (missing.shape[1] + class_count))


def _draw_alone(data: Dataset, filled: Floats, missing: Mask, rng: np.random.Generator) -> None:
    """Draw about the class means, shrunk together as far as chance could explain their spread."""
    for j in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        gaps = missing[:, j]
        values, codes = filled[~gaps, j], data.codes[~gaps]
        centre, sizes = (
            values[0] + (values - values[0]).mean(),
            np.bincount(codes, minlength=len(data.classes)),
        )
        effects = np.bincount(codes, values - centre, len(sizes)) / sizes.clip(min=1)
        classes, between = np.count_nonzero(sizes), sizes @ effects**2
        total = np.square(values - centre).sum()
        within = (total - between) / (len(values) - classes) if len(values) > classes else np.inf
        effects *= max(0, 1 - 2 * classes * within / between) if between else 0
        spread = np.sqrt(
            np.square(values - centre - effects[codes]).sum() / max(1, len(values) - 1)
        )
        filled[gaps, j] = (
            centre + effects[data.codes[gaps]] + spread * rng.standard_normal(gaps.sum())
        )


def _class_means(data: Dataset, missing: Mask, known: Moments | None) -> Floats:
    """A first guess: the class's mean, or that of all rows where the class has no value."""
    x = np.array(data.x, dtype=np.float64, order="C")
    # Sums are taken about a value of each column, so that a constant stays exactly constant.
    anchor = np.nan_to_num(x[missing.argmin(axis=0), np.arange(x.shape[1])])
    members = grouped(data.codes, len(data.classes))
    sums = np.array([np.nansum(x[rows] - anchor, axis=0) for rows in members])
    counts = np.array([(~missing[rows]).sum(axis=0) for rows in members], dtype=float)
    if known is not None:
        sums += known.counts[:, None] * (known.means + (known.origin - anchor))
        counts += known.counts[:, None]
    overall = sums.sum(axis=0) / counts.sum(axis=0).clip(min=1)
    means = anchor + np.where(counts > 0, sums / np.where(counts > 0, counts, 1), overall)
    rows, columns = missing.nonzero()
    x[rows, columns] = means[data.codes[rows], columns]
    return x


def _by_chained_equations(
    data: Dataset, filled: Floats, missing: Mask, known: Moments | None, rng: np.random.Generator
) -> None:
    """Redraw each feature from its regression on the others and the class, round after round.

    One precision matrix holds every regression. The draws include the residual noise, since bare
    predictions would shrink the variance within classes and make the model overconfident.
    """
    if not (is_gappy := missing.any(axis=1)).any():
        return
    settled = [known] if known else []
    if not is_gappy.all():
        settled.append(moments_of(data.take(np.flatnonzero(~is_gappy))))
    gappy = replace(data, x=filled).take(np.flatnonzero(is_gappy))
    x, gaps = gappy.x, missing[is_gappy]
    # Each round forgets the first guess by about the share of a column that is missing.
    lasting = min(0.65, 0.1 + missing.mean(axis=0).max())
    for _ in range(int(np.ceil(np.log(1e-3) / np.log(lasting)))):
        moments = merge([*settled, moments_of(gappy)]).compact(by_class=False)
        head = rough_lda(moments)
        covariance, means = head.covariance_of(0), (moments.origin + moments.means)[gappy.codes]
        residuals = x - means
        if not isinstance(covariance, DenseCovariance):  # Too few rows to regress on features.
            spread = np.sqrt(moments.scatter.diagonal() / moments.within_df)
            x[gaps] = means[gaps] + spread[gaps.nonzero()[1]] * rng.standard_normal(gaps.sum())
            break
        precision = covariance.precision
        for j in np.flatnonzero(gaps.any(axis=0) & (precision.diagonal() > 0)):
            rows, own = np.flatnonzero(gaps[:, j]), precision[j, j]
            noise = rng.standard_normal(len(rows)) / np.sqrt(own)
            residuals[rows, j] += noise - residuals[rows] @ precision[j] / own
            x[rows, j] = means[rows, j] + residuals[rows, j]
    filled[is_gappy] = x


def _by_neighbours(data: Dataset, filled: Floats, gappy: Mask, rng: np.random.Generator) -> None:
    scale = np.where((spread := filled.std(axis=0)) > 0, spread, 1)
    donors = data.x[np.sort(rng.permutation(len(data))[:MOST_DONORS])] / scale
    rows = np.flatnonzero(gappy)
    for span in blocks(len(rows), len(donors), least=256):
        own = data.x[rows[span]]
        filled[rows[span]] = np.where(np.isnan(own), nearest_mean(own / scale, donors) * scale, own)


def nearest_mean(x: Floats, donors: Floats, count: int = 5) -> Floats:
    """Fill each gap with the mean of the `count` nearest donors that have that feature."""
    known, given = ~np.isnan(donors), ~np.isnan(x)
    centre = np.where(known, donors, 0).sum(axis=0) / known.sum(axis=0).clip(min=1)
    theirs, ours = np.where(known, donors - centre, 0), np.where(given, x - centre, 0)
    shared = given.astype(float) @ known.T
    squares = ours**2 @ known.T - 2 * ours @ theirs.T + given @ (theirs**2).T
    distances = np.where(shared > 0, squares / shared.clip(min=1), np.inf)
    for j in np.flatnonzero(~given.all(axis=0) & known.any(axis=0)):
        rows, able = np.flatnonzero(~given[:, j]), np.flatnonzero(known[:, j])
        few = min(count, len(able))
        nearest = distances[np.ix_(rows, able)].argpartition(few - 1, axis=1)[:, :few]
        ours[rows, j] = theirs[able[nearest], j].mean(axis=1)
    return np.where(given, x, ours + centre)
