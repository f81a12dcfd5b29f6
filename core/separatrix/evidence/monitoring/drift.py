"""Tell a change in the features from a change in the class mix."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from separatrix.data.arrays import Floats, Ints, Mask
from separatrix.errors import SeparatrixError
from separatrix.evidence.monitoring.margins import Margins
from separatrix.evidence.monitoring.mixture import Estimate, FeatureMeans, PosteriorMeans
from separatrix.model import Model

LEVEL = 0.005
LEAST_SHIFT = 0.2
"""In within-class SDs. Enough rows would make any shift significant."""
LEAST_DISAGREEMENT = 0.03
LEAST_AMBIGUITY = 0.025
"""The held-out scores came from smaller models, which may have been surer by about this much."""


class Drift(NamedTuple):
    shifts: Floats
    """(p,): each feature's mean, less that of the estimated mixture."""
    drifted: Mask
    is_joint: bool = False
    """Whether features moved as more of a class would move them, but the scores did not."""


@dataclass(frozen=True, eq=False)
class Sources:
    """The two sources of an estimate, of which a model may lack one."""

    model: Model
    features: FeatureMeans | None
    posteriors: PosteriorMeans | None
    margins: Margins

    def find_drift(self, start: Floats) -> tuple[Drift | None, Floats]:
        """Set aside the features that fit worst until the rest fit one mixture; also its shares."""
        if (features := self.features) is None:
            return None, self.estimate(self.estimate(start, None).proper, None).proper
        drift = Drift(np.zeros(len(features.known)), np.zeros_like(features.known))
        mix, calm = self.estimate(start, drift).proper, 0
        # Shifts and shares depend on each other, so they get a few rounds to settle.
        while calm < (5 if drift.drifted.any() or drift.is_joint else 1):
            estimate = self.estimate(mix, drift)
            mix = estimate.proper
            shifts = (features.observed - mix @ features.profiles) * features.known
            misfits = self._misfits(features, shifts, estimate) * ~drift.drifted
            drift, calm = drift._replace(shifts=shifts), calm + 1
            if count := np.count_nonzero(misfits > 1):
                most = 1 + drift.drifted.sum() // 2
                drift.drifted[np.argsort(-misfits)[: min(count, most)]], calm = True, 0
            elif not drift.is_joint and self._disagree(features, mix, drift):
                drift, calm = drift._replace(is_joint=True), 0
        drifted = drift.drifted & (np.abs(drift.shifts) > LEAST_SHIFT / 2)
        is_joint = drift.is_joint or (drift.drifted.any() and not drifted.any())
        return Drift(drift.shifts, drifted, bool(is_joint)), mix

    def estimate(self, mix: Floats, drift: Drift | None, near: Floats | None = None) -> Estimate:
        """The better source's, despite drift. Errors are as at `mix`; the truth is `near`."""
        found = []
        if self.posteriors:
            tilts = self.posteriors.tilts_for(mix if near is None else near)
            estimate = self._from_posteriors(self.posteriors, mix, tilts, drift)
            # Only these can expose the drift of a feature that the shares could absorb.
            found.append((estimate.variance.sum() / 2, estimate))
        if self.features and drift and not (drift.is_joint and found):
            estimate = self.features.estimate(mix, ~drift.drifted)
            found.append((estimate.variance.sum(), estimate))
        return min(found, key=lambda pair: pair[0])[1]

    def _from_posteriors(
        self, posteriors: PosteriorMeans, mix: Floats, tilts: Ints, drift: Drift | None
    ) -> Estimate:
        """Drift biases scores. That is undone for a linear model, and bounded for any other."""
        estimate = posteriors.estimate(mix, tilts)
        if not (drift and self.features and (drift.drifted.any() or drift.is_joint)):
            return estimate
        shifts = drift.shifts * (drift.drifted | drift.is_joint)
        if (offsets := self._offsets(self.features, shifts)) is not None:
            biased, estimate = estimate, posteriors.estimate(mix, tilts, offsets)
            doubt = (biased.shares - estimate.shares) / 4
            estimate.covariance[0] += np.outer(doubt, doubt)
        else:
            # A shift of d SDs moves the mean of any statistic by about d of its own SDs at most.
            squared = shifts @ self.features.solved(shifts, self.features.known)
            of_one_row = estimate.covariance[1] * posteriors.traffic.comparable
            estimate.covariance[0] += of_one_row * np.expm1(min(squared, 20)) / 4
        return estimate

    def _offsets(self, features: FeatureMeans, shifts: Floats) -> Floats | None:
        """What the shifts add to each log-likelihood, if that is the same for every row."""
        unit, centres = features.baseline.origin_and_unit[1], features.inputs.means
        moved = centres.copy()
        moved[:, features.baseline.columns] += shifts * np.where(np.isfinite(unit), unit, 0)
        with suppress(SeparatrixError):
            change = self.model.pipeline.scores(moved)[0] - self.model.pipeline.scores(centres)[0]
            change = change[: len(centres)] - change[: len(centres)].mean(axis=0)
            if not self.model.pipeline.is_opaque and np.allclose(change, change[:, :1], 1e-6, 0):
                return change[:, 0]
        return None

    def _misfits(self, features: FeatureMeans, shifts: Floats, estimate: Estimate) -> Floats:
        """Each shift over its margin, if it is large enough to matter."""
        profiles, own = features.profiles, features.errors(estimate.proper)
        through_shares = (estimate.covariance @ profiles - 2 * estimate.with_means) * profiles
        variances = np.maximum(own + through_shares.sum(axis=1), own / 100)
        # Shares that were fitted to a feature hide a part of its shift.
        shown = (variances.sum(axis=0) / own.sum(axis=0)).clip(max=1)
        margins = self.margins.of(variances, LEVEL, max(1, int(features.known.sum())))
        return np.abs(shifts) / margins * (np.abs(shifts) > LEAST_SHIFT * shown)

    def _disagree(self, features: FeatureMeans, mix: Floats, drift: Drift) -> bool:
        """Whether the scores tell another story than the features' means."""
        if (posteriors := self.posteriors) is None:
            return False
        if not drift.drifted.any():
            excess, variances = posteriors.excess_ambiguity(mix)
            if excess > LEAST_AMBIGUITY + self.margins.of(variances, LEVEL, 1):
                return True
        # Under the priors, a rare class is counted by its clearest rows, which drift does not add.
        tilts = posteriors.tilts_for(self.model.rule.priors[:, 0])
        ours = self._from_posteriors(posteriors, mix, tilts, drift)
        theirs = features.estimate(mix, ~drift.drifted)
        tests = len(mix) - (len(mix) == 2)
        margins = self.margins.of(ours.variance + theirs.variance, LEVEL, tests)
        return bool((np.abs(ours.shares - theirs.shares) > margins.clip(LEAST_DISAGREEMENT)).any())
