"""Class shares of traffic, by matching its means to a mixture of the classes' means.

Means of posteriors give the sharper estimate, and means of features one that can leave a feature
out. Neither assumes a distribution, or that the model is calibrated.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from separatrix.data.arrays import Floats, Ints, Mask, softmax
from separatrix.data.dataset import kish_sizes
from separatrix.data.inputs import Inputs
from separatrix.evidence.monitoring.traffic import TILTS, Baseline, Traffic, tilted
from separatrix.model import Model

MANY_FAR = 0.05
"""Up to this share, a feature's values out of range are slips, and stay out of its mean."""


class Estimate(NamedTuple):
    """Errors have two parts along their first axis: the training sample's, and the traffic's."""

    shares: Floats
    """(K,) They sum to 1, but may be negative."""
    covariance: Floats
    """(2, K, K), given the rows' true classes."""
    with_means: Floats | float = 0.0
    """(2, K, p): the covariance with the features' means."""

    @property
    def variance(self) -> Floats:
        return self.covariance.diagonal(0, 1, 2)

    @property
    def proper(self) -> Floats:
        """The nearest shares that are not negative."""
        falling = np.sort(self.shares)[::-1]
        cut = ((falling.cumsum() - 1) / np.arange(1, len(falling) + 1)).max()
        return (self.shares - cut).clip(0, 1)


@dataclass(frozen=True, eq=False)
class FeatureMeans:
    baseline: Baseline
    inputs: Inputs
    traffic: Traffic

    @cached_property
    def profiles(self) -> Floats:
        """(K, p): the classes' means in training."""
        origin, unit = self.baseline.origin_and_unit
        return (self.inputs.means[:, self.baseline.columns] - origin) / unit

    @cached_property
    def _far(self) -> Floats:
        """How many of each feature's values out of range count in its mean."""
        traffic = self.traffic
        return traffic.far * (traffic.far > MANY_FAR * (traffic.rows - traffic.missing))

    @cached_property
    def _in_range(self) -> Floats:
        return self.traffic.rows - self.traffic.missing - self.traffic.far

    @cached_property
    def sizes(self) -> Floats:
        return (self._in_range + self._far).clip(min=1)

    @cached_property
    def known(self) -> Mask:
        return (self.sizes > 1) & np.isfinite(self.baseline.origin_and_unit[1])

    @cached_property
    def observed(self) -> Floats:
        return (self.traffic.totals + self.traffic.far_totals * (self._far > 0)) / self.sizes

    @cached_property
    def correlation(self) -> Floats | None:
        full, columns = self.inputs.correlation, self.baseline.columns
        return None if full is None else full[np.ix_(columns, columns)]

    def errors(self, mix: Floats) -> Floats:
        """Variances (2, p) of the observed means about those of a known mixture."""
        inputs, columns, traffic = self.inputs, self.baseline.columns, self.traffic
        counts = inputs.counts[:, None]
        own = (inputs.sds[:, columns] / self.baseline.origin_and_unit[1]) ** 2
        own = (counts * own + 5) / (counts + 5)  # A small class borrows from the pooled variance.
        between = mix @ self.profiles**2 - (mix @ self.profiles) ** 2
        # A sample that missed a long tail understates the variance, and traffic then shows it.
        count = self._in_range.clip(min=1)
        seen = traffic.squares / count - (traffic.totals / count) ** 2 - between
        own = own * np.maximum(1, seen / (mix @ own))
        trained = (counts * (1 - inputs.missing[columns]) - 1).clip(min=0.5)
        other_rows = between * (1 / self.sizes - 1 / traffic.rows)
        return np.array([mix**2 @ (own / trained), mix @ own / self.sizes + other_rows])

    def estimate(self, mix: Floats, kept: Mask) -> Estimate:
        """From the `kept` features, with errors as they are at the shares `mix`."""
        sds = np.sqrt(self.errors(mix))
        scale = np.where(kept & self.known, np.hypot(*sds), np.inf)
        count = int(np.count_nonzero(kept & self.known))
        contrasts = (self.profiles - self.profiles.mean(axis=0)) / scale
        response, unresolved = _response(contrasts, self.solved(contrasts, np.isfinite(scale)))
        response = response / scale
        shares = mix + response @ (self.observed - mix @ self.profiles)

        loadings = response * sds[:, None]
        if self.correlation is None:  # The worst that any correlation could do.
            reach = np.abs(loadings).sum(axis=2)
            return Estimate(
                shares,
                reach[..., None] * np.eye(len(mix)) * reach[:, None]
                + _lost(unresolved, mix, self, count),
            )
        spread = loadings @ self.correlation * (1 + count / self.inputs.counts.sum())
        covariance = spread @ loadings.transpose(0, 2, 1) + _lost(unresolved, mix, self, count)
        return Estimate(shares, covariance, spread * sds[:, None])

    def solved(self, vectors: Floats, kept: Mask) -> Floats:
        """Rows times the inverse of the kept features' correlation, shrunk as its rows are few."""
        if self.correlation is None:
            return vectors
        share = 0.01 + 0.99 * kept.sum() / (kept.sum() + self.inputs.counts.sum())
        matrix = (1 - share) * self.correlation * np.outer(kept, kept)
        np.fill_diagonal(matrix, 1)
        return np.linalg.solve(matrix, vectors.T).T


def _lost(unresolved: Floats, mix: Floats, means: FeatureMeans, count: int) -> Floats:
    """What features cannot tell; and the bias, since noise in the profiles passes for signal."""
    noise = mix / means.inputs.counts
    bias = unresolved @ noise * count / (mix @ noise + 1 / means.traffic.rows)
    lost = unresolved @ unresolved.T / 2 + np.outer(bias, bias)
    return np.array([lost, 0 * lost])


@dataclass(frozen=True, eq=False)
class PosteriorMeans:
    """The model's held-out rows show what posteriors each class gets."""

    model: Model
    log_likelihoods: Floats
    codes: Ints
    weights: Floats
    """They sum to 1 in each class."""
    counts: Floats
    traffic: Traffic

    @classmethod
    def of(cls, baseline: Baseline, traffic: Traffic) -> PosteriorMeans | None:
        """None without held-out rows of each class, or if traffic has other gaps than they had."""
        model = baseline.model
        if not isinstance(model, Model) or model.validation is None or traffic.comparable < 2:
            return None
        held, size = model.validation.held_out, len(model.classes)
        if inputs := model.inputs:
            before = inputs.missing[baseline.columns]
            change = np.abs(traffic.missing / traffic.rows - before) * (before > 0)
            if (change > 0.1 + 2 / np.sqrt(min(traffic.rows, len(held.codes)))).any():
                return None
        totals = np.bincount(held.codes, held.weights, size)
        if not totals.all():
            return None
        counts = totals
        if held.is_sample or held.is_relative or held.groups is not None:
            counts = kish_sizes(held.weights, held.codes, size, held.groups)
        weights = held.weights / totals[held.codes]
        return cls(model, held.log_likelihoods, held.codes, weights, counts, traffic)

    def tilts_for(self, mix: Floats) -> Ints:
        """For each class, the position of the tilt that suits its share."""
        odds = mix * (len(mix) - 1) / (1 - mix).clip(min=1e-9)
        return np.sqrt(TILTS[1:] * TILTS[:-1]).searchsorted(odds)

    def estimate(self, mix: Floats, tilts: Ints, offsets: Floats | float = 0.0) -> Estimate:
        """With errors as they are at `mix`. `offsets` are what drift adds to log-likelihoods."""
        size, codes, counts = len(mix), self.codes, self.counts
        even = softmax((self.log_likelihoods.T + offsets).T.clip(min=-1e300))
        posteriors = tilted(even, TILTS[tilts, None])
        profiles = np.array([np.bincount(codes, row * self.weights, size) for row in posteriors]).T
        residuals = posteriors - profiles[codes].T
        parts = np.array([mix**2 / (counts - 1).clip(min=0.5), mix / self.traffic.comparable])
        errors = np.array(
            [(residuals * part[codes] * self.weights) @ residuals.T for part in parts]
        )
        # Held-out rows may all have been easy, so each class is imagined to have one hard row more.
        hard = parts / (counts + 1)
        flows = (hard[:, :, None] + hard[:, None]) / (size - 1)
        unseen = flows.sum(axis=2)[..., None] * np.eye(size) - flows

        scale = np.sqrt((errors + unseen).sum(axis=0).diagonal())
        contrasts = (profiles - profiles.mean(axis=0)) / scale
        response, unresolved = _response(contrasts, contrasts)
        response = response / scale
        observed = self.traffic.posteriors[tilts, np.arange(size)] / self.traffic.comparable
        covariance = response @ errors @ response.T + unseen
        covariance[0] += unresolved @ unresolved.T / 2
        return Estimate(mix + response @ (observed - mix @ profiles), covariance)

    def excess_ambiguity(self, mix: Floats) -> tuple[float, Floats]:
        """How much more the priors sway these rows than they would a mixture; its variances (2,).

        Rows that have moved part of the way to another class have the means of a mixture, but
        lie between the classes.
        """
        even, size = softmax(self.log_likelihoods.clip(min=-1e300)), len(mix)
        sway = (tilted(even, TILTS[-1]) - tilted(even, TILTS[0])).sum(axis=0) / 2
        means = np.bincount(self.codes, sway * self.weights, size)
        spreads = np.bincount(self.codes, (sway - means[self.codes]) ** 2 * self.weights, size)
        spreads += 1 / (self.counts + 1)  # As if each class had one hard row more.
        sums, rows = self.traffic.posteriors, self.traffic.comparable
        excess = (sums[-1] - sums[0]).sum() / 2 / rows - mix @ means
        return excess, np.array([mix**2 / self.counts @ spreads, mix @ spreads / rows])


def _response(contrasts: Floats, weighted: Floats) -> tuple[Floats, Floats]:
    """How shares follow standardised means, by least squares; and what part of a change is lost.

    A ridge of 1 says only that shares differ by about 1 at most. It holds the estimate still in
    directions that the means cannot see.
    """
    size = len(contrasts)
    inverse = np.linalg.inv(weighted @ contrasts.T + np.eye(size))
    return inverse @ weighted, inverse - 1 / size
