"""The one policy on directions without variance. It is free of units, and solvers never see it.

A direction with no variance at all carries no information, and is dropped. One with none inside
the classes separates them perfectly, so it is kept, with a small floor under its variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from separatrix.covariance.solvers.direct import RANK_TOLERANCE
from separatrix.data.arrays import Floats, Ints, Mask
from separatrix.data.moments import Moments
from separatrix.errors import Notice, SeparatrixError, listed

FLOOR = 1e-6
"""A separator's variance within classes, as a share of its variance between them."""
ROUNDING = 4 * np.finfo(float).eps


@dataclass(slots=True, eq=False)
class Columns:
    """What the policy decided about each of p features."""

    constant: Mask
    redundant: Mask
    floors: Floats
    """Variance to add within classes; above zero for a separator."""

    @property
    def kept(self) -> Ints:
        return (~(self.constant | self.redundant)).nonzero()[0]

    def notices(self, features: Sequence[str]) -> list[Notice]:
        findings = (
            (self.constant, "constant_feature", "Left out, as constant: {}."),
            (
                self.redundant,
                "redundant_feature",
                "Left out, as an exact combination of earlier columns: {}.",
            ),
            (
                self.floors,
                "perfect_separator",
                "Alone or with earlier columns, these separate classes perfectly: {}. They were "
                "kept and will dominate; exclude them if the label has leaked into them.",
            ),
        )
        return [
            Notice(code, text.format(listed(features[j] for j in found.nonzero()[0].tolist())))
            for found, code, text in findings
            if np.count_nonzero(found)
        ]


def screen_each(moments: Moments) -> tuple[Columns, Mask]:
    """Judge features one by one. Also returns those that do not vary within any class."""
    within = moments.scatter.diagonal() / moments.total
    between = moments.shares @ np.square(moments.means - moments.centre)
    sizes = np.abs(moments.origin) + np.maximum.reduce(np.abs(moments.means))
    noise = np.square(ROUNDING * sizes)
    constant = within + between <= noise
    if np.count_nonzero(constant) == len(constant):
        raise SeparatrixError(
            "no_variation", "Every feature is constant, so nothing can tell the classes apart."
        )
    flat = within <= noise
    return Columns(constant, np.zeros(len(flat), bool), FLOOR * between * (flat > constant)), flat


def screen_together(moments: Moments, within: Floats, columns: Columns, flat: Mask) -> None:
    """Find the features that earlier ones determine within classes, and drop or floor each.

    `within` is the scatter of `columns.kept`, which has failed the test of full rank.
    """
    kept = columns.kept
    scale = np.sqrt(np.where(flat[kept], np.inf, within.diagonal()))
    correlations = within / np.outer(scale, scale)
    free = _independent(correlations)
    # What is left of each dependent feature after regression on the others is a class constant.
    slopes = np.linalg.solve(correlations[np.ix_(free, free)], correlations[np.ix_(free, ~free)])
    between = moments.between_rows[:, kept]
    spread = np.square(between[:, ~free]).sum(axis=0) + within.diagonal()[~free]
    units = np.where(flat[kept], 0, scale)[~free]
    leftovers = between[:, ~free] - (between[:, free] / scale[free]) @ slopes * units
    separations: list[Floats] = []
    for j, leftover, own, unit in zip(kept[~free], leftovers.T, spread, units, strict=True):
        novel = leftover - sum((leftover @ axis) * axis for axis in separations)
        columns.floors[j] = 0
        if novel @ novel <= 100 * RANK_TOLERANCE * (unit**2 or own):
            columns.redundant[j] = True
        else:
            separations.append(novel / np.linalg.norm(novel))
            floor = max(FLOOR * (leftover @ leftover), 100 * RANK_TOLERANCE * unit**2)
            columns.floors[j] = floor / moments.total


def _independent(correlations: Floats) -> Mask:
    """Cholesky in column order, passing over each column that the earlier ones explain."""
    factor = np.zeros_like(correlations)
    free = np.zeros(len(correlations), bool)
    rank = 0
    for j, column in enumerate(correlations):
        rest = column[j:] - factor[:rank, j] @ factor[:rank, j:]
        # Twice the tolerance, so that what passes here also passes LAPACK's rounding.
        if rest[0] > 2 * RANK_TOLERANCE:
            factor[rank, j:], free[j] = rest / np.sqrt(rest[0]), True
            rank += 1
    return free


def flat_directions(covariance: Floats) -> Mask:
    """The features that are constant, or determined by earlier ones, under this covariance."""
    scale = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf))
    return ~_independent(covariance / np.outer(scale, scale))
