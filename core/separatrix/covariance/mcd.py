"""The reweighted minimum covariance determinant, by Rousseeuw and Van Driessen's FAST-MCD.

With several classes the covariance is pooled about their own means, after Hawkins and McLachlan.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtr, chdtri

from separatrix.data.arrays import Floats, Ints, Mask, squared_norms

COVERAGE = 0.975
STARTS, FINALISTS = 30, 5
SEARCH_ROWS = 1_500


class Ellipsoid(NamedTuple):
    log_det: float
    means: Floats
    whitener: Floats

    def distances(self, x: Floats, codes: Ints) -> Floats:
        return squared_norms((x - self.means[codes]) @ self.whitener)


def regular_rows(x: Floats, codes: Ints, rng: np.random.Generator) -> Mask:
    """The rows within the 97.5% ellipsoid of the tightest half. `x` is on a robust unit scale."""
    search = _Search(x, codes)
    some = search if len(x) <= SEARCH_ROWS else search.thinned(rng)
    trials = sorted((some.concentrated(start, 2) for start in some.starts(rng)), key=_volume)
    best = min((some.concentrated(trial, 30) for trial in trials[:FINALISTS]), key=_volume)
    distances = search.concentrated(best, 5).distances(x, codes)
    width = x.shape[1]
    regular = distances / consistency(width, search.share) < chdtri(width, 1 - COVERAGE)
    return regular | search.nearest(distances)


def consistency(width: int, share: float) -> float:
    """What restores a normal covariance that was taken from only the central `share` of rows."""
    return float(share / chdtr(width + 2, chdtri(width, 1 - share)))


def _volume(ellipsoid: Ellipsoid) -> float:
    return ellipsoid.log_det


class _Search:
    def __init__(self, x: Floats, codes: Ints) -> None:
        self.x, self.codes, self.sizes = x, codes, np.bincount(codes)
        self.share = min(1, (len(x) + x.shape[1] + len(self.sizes)) / 2 / len(x))

    def thinned(self, rng: np.random.Generator) -> _Search:
        quota = max(SEARCH_ROWS, 10 * self.x.shape[1]) // len(self.sizes) + 2
        kept = self._ranks(rng.random(len(self.x))) < quota
        return _Search(self.x[kept], self.codes[kept])

    def starts(self, rng: np.random.Generator) -> list[Ellipsoid]:
        """Few rows at random, which may all be clean; and in many features, where they will not
        be, the rows nearest to the medians."""
        few = -(-self.x.shape[1] // len(self.sizes)) + 1
        drawn = [self._ranks(rng.random(len(self.x))) < few for _ in range(STARTS)]
        return [self.fitted(rows) for rows in [self.nearest(squared_norms(self.x)), *drawn]]

    def concentrated(self, ellipsoid: Ellipsoid, steps: int) -> Ellipsoid:
        """Refitting to the nearest half never raises the determinant."""
        for _ in range(steps):
            before = ellipsoid.log_det
            ellipsoid = self.fitted(self.nearest(ellipsoid.distances(self.x, self.codes)))
            if ellipsoid.log_det == before:
                break
        return ellipsoid

    def nearest(self, distances: Floats) -> Mask:
        return self._ranks(distances) < np.ceil(self.share * self.sizes - 1e-9)[self.codes]

    def fitted(self, rows: Mask) -> Ellipsoid:
        x, codes = self.x[rows], self.codes[rows]
        means = np.zeros((len(self.sizes), x.shape[1]))
        np.add.at(means, codes, x / np.bincount(codes)[codes, None])
        centred = x - means[codes]
        values, vectors = np.linalg.eigh(centred.T @ centred / len(x))
        values = values.clip(min=1e-10)  # Collinear features must not decide the search.
        return Ellipsoid(float(np.log(values).sum()), means, vectors / np.sqrt(values))

    def _ranks(self, keys: Floats) -> Ints:
        """Each row's place in its class, from 0."""
        ranks = np.empty(len(keys), np.intp)
        ranks[np.lexsort((keys, self.codes))] = np.arange(len(keys))
        return ranks - (self.sizes.cumsum() - self.sizes)[self.codes]
