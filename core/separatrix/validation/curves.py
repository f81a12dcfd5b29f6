"""Ranking and calibration: AUC, the ROC curve with its cut-offs, and the reliability curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from separatrix.data.arrays import Floats, Ints, Mask
from separatrix.decision.prevalence import Z95

CURVE_POINTS = 100
TARGET_SENSITIVITIES = (0.8, 0.9, 0.95, 0.99)


def pairwise_auc(scores: Floats, codes: Ints, weights: Floats) -> Floats:
    """(K, K): how often class i's score is higher in a row of class i than in one of class j."""
    totals = np.bincount(codes, weights, len(scores))
    wins = np.zeros((len(scores), len(scores)))
    for k in totals.nonzero()[0]:
        order = scores[k].argsort()
        ranked_codes, ranked_weights = codes[order], weights[order]
        starts, level = _ties(scores[k][order])
        own = np.add.reduceat(ranked_weights * (ranked_codes == k), starts)
        above = totals[k] - own.cumsum() + own / 2
        wins[k] = np.bincount(ranked_codes, ranked_weights * above[level], len(scores))
    return wins / np.outer(totals, totals)


def hand_till(pairs: Floats) -> float:
    """The mean over ordered pairs of classes that both have rows."""
    judged = pairs[~np.eye(len(pairs), dtype=bool) & np.isfinite(pairs)]
    return float(judged.mean()) if len(judged) else np.nan


def auc_interval(auc: float, sizes: Floats) -> list[float]:
    """Hanley and McNeil's 95% limits for two classes, with Newcombe's mean class size."""
    spread = (1 - auc) / (2 - auc) + auc / (1 + auc)
    variance = (
        max(auc * (1 - auc), 1 / sizes.sum()) * (1 + (sizes.mean() - 1) * spread) / sizes.prod()
    )
    return [float(np.clip(auc + side * Z95 * np.sqrt(variance), 0, 1)) for side in (-1, 1)]


def roc(log_posterior: Floats, positive: Mask, weights: Floats) -> dict[str, Any]:
    """One class against the rest: the curve, and posteriors at which to cut it."""
    order = (-log_posterior).argsort()
    starts, _ = _ties(log_posterior[order])
    hits, alarms = (
        np.add.reduceat((weights * side)[order], starts).cumsum() for side in (positive, ~positive)
    )
    sensitivity, specificity = hits / hits[-1], 1 - alarms / alarms[-1]
    # Just under the row's own posterior, so that rounding cannot leave that row out.
    thresholds = np.exp(log_posterior[order[starts]]) * (1 - 1e-12)

    def point(at: int) -> dict[str, float]:
        values = thresholds[at], sensitivity[at], specificity[at]
        return dict(
            zip(("threshold", "sensitivity", "specificity"), map(float, values), strict=True)
        )

    travelled = sensitivity + 1 - specificity
    shown = np.unique(travelled.searchsorted(np.linspace(0, travelled[-1], CURVE_POINTS)))
    return {
        "threshold": thresholds[shown].tolist(),
        "sensitivity": sensitivity[shown].tolist(),
        "specificity": specificity[shown].tolist(),
        "youden": point(int((sensitivity + specificity).argmax())),
        "at_sensitivity": {
            f"{target:g}": point(int((sensitivity >= target - 1e-12).argmax()))
            for target in TARGET_SENSITIVITIES
        },
    }


def reliability(
    posterior: Floats, codes: Ints, weights: Floats, classes: Sequence[str]
) -> dict[str, Any]:
    """Posteriors in ten bins, beside how often they came true.

    For two classes they are the second class's; otherwise those of each row's likeliest class.
    """
    binary = len(classes) == 2
    claimed = posterior[1] if binary else posterior.max(axis=0)
    true = codes == 1 if binary else posterior[codes, np.arange(len(codes))] == claimed
    bins = (claimed * 10).astype(np.intp).clip(max=9)
    mass = np.bincount(bins, weights, 10)
    used = mass > 0
    predicted, observed = (
        np.bincount(bins, weights * v, 10)[used] / mass[used] for v in (claimed, true)
    )
    return {
        "class": classes[1] if binary else None,
        "predicted": predicted.tolist(),
        "observed": observed.tolist(),
        "share": (mass[used] / mass.sum()).tolist(),
        "error": float(mass[used] @ np.abs(predicted - observed) / mass.sum()),
    }


def _ties(ranked: Floats) -> tuple[Ints, Ints]:
    """Where each run of equal values starts, and the run of each value."""
    fresh = np.concatenate([[True], ranked[1:] != ranked[:-1]])
    return fresh.nonzero()[0], fresh.cumsum() - 1
