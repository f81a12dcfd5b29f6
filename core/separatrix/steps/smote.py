"""SMOTE (Chawla et al. 2002): new rows between a small class's rows and their neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.data.arrays import blocks, grouped, squared_norms
from separatrix.data.dataset import Dataset
from separatrix.data.sample import RowSample, Sample
from separatrix.options import TrainingOptions
from separatrix.protocols import Prepared, StepSpec

NEIGHBOURS = 5
MOST_SEEDS = 2000
"""Rows of one class that new rows may start from; it bounds the search for neighbours."""


@dataclass(frozen=True)
class Smote(StepSpec):
    option = "resample=smote"

    @classmethod
    def grid(cls, options: TrainingOptions) -> list[Self]:
        return [cls()] * (options.resample == "smote")

    def fit(self, sample: Sample) -> Prepared:
        evened = oversampled(sample.rows, sample.scheme.seed)
        return Prepared(RowSample(evened, sample.scheme, real=sample))


def oversampled(data: Dataset, seed: int) -> Dataset:
    """The rows, and enough new ones to bring each class up to the largest."""
    rng, counts = np.random.default_rng(seed), data.counts
    scale = np.where((spread := data.x.std(axis=0)) > 0, spread, 1)
    is_dummy = ((data.x == 0) | (data.x == 1)).all(axis=0)
    x, codes, weights = [data.x], [data.codes], [data.frequencies]
    for k, members in enumerate(grouped(data.codes, len(counts))):
        shortfall = counts.max() - counts[k]
        if len(members) < 2 or shortfall < 1:
            continue
        members = rng.permutation(members)[:MOST_SEEDS]
        own = np.asarray(data.x[members], dtype=np.float64)
        scaled, few = (own - own[0]) / scale, min(NEIGHBOURS, len(own) - 1)
        distances = squared_norms(scaled) - 2 * scaled @ scaled.T
        np.fill_diagonal(distances, np.inf)
        neighbours = distances.argpartition(few - 1, axis=1)[:, :few]
        # Where the classes would outgrow the table, each new row stands for several.
        size = int(min(shortfall, len(data), 4 * len(data) // len(counts) + 1))
        chances = data.frequencies[members] / data.frequencies[members].sum()
        starts = rng.choice(len(own), size, p=chances)
        ends, along = neighbours[starts, rng.integers(few, size=size)], rng.random((size, 1))
        made = own[starts]
        for span in blocks(size, own.shape[1]):
            made[span] += along[span] * ~is_dummy * (own[ends[span]] - made[span])
        x.append(made)
        codes.append(np.full(size, k))
        weights.append(np.full(size, shortfall / size))
    return Dataset(
        np.concatenate(x),
        np.concatenate(codes),
        data.classes,
        data.features,
        np.concatenate(weights),
    )
