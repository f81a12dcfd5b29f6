"""Ranking and calibration: AUC, the ROC curve with its cut-offs, and the reliability curve."""

from collections.abc import Sequence

import numpy as np

from separatrix.data.arrays import Floats, Ints, Mask
from separatrix.decision.prevalence import Z95
from separatrix.results import Cutoff, Reliability, Roc

CURVE_POINTS = 100
TARGET_SENSITIVITIES = (0.8, 0.9, 0.95, 0.99)


def hand_till(scores: Floats, codes: Ints, weights: Floats) -> float:
    """How often class i's score is higher in a row of class i than in one of class j.

    It is averaged over the ordered pairs of classes that both have rows.
    """
    totals = np.bincount(codes, weights)
    present, shares = np.flatnonzero(totals), weights / totals[codes]
    wins = 0.0
    for k in present:
        order = scores[k].argsort()
        is_own, ranked_shares = codes[order] == k, shares[order]
        starts = _run_starts(scores[k][order])
        own, others = (np.add.reduceat(ranked_shares * side, starts) for side in (is_own, ~is_own))
        wins += float(others @ (1 - own.cumsum() + own / 2))
    pairs = len(present) * (len(present) - 1)
    return min(1.0, wins / pairs) if pairs else np.nan


def auc_interval(auc: float, sizes: Floats) -> list[float]:
    """95% limits for two classes, by Newcombe's (2006) variant of Hanley and McNeil's variance."""
    spread = (1 - auc) / (2 - auc) + auc / (1 + auc)
    variance = (
        max(auc * (1 - auc), 1 / sizes.sum()) * (1 + (sizes.mean() - 1) * spread) / sizes.prod()
    )
    return [float(np.clip(auc + side * Z95 * np.sqrt(variance), 0, 1)) for side in (-1, 1)]


def roc(log_posterior: Floats, positive: Mask, weights: Floats) -> Roc:
    """One class against the rest: the curve, and posteriors at which to cut it."""
    order = (-log_posterior).argsort()
    starts = _run_starts(log_posterior[order])
    hits, alarms = (
        np.add.reduceat((weights * side)[order], starts).cumsum() for side in (positive, ~positive)
    )
    sensitivity, specificity = hits / hits[-1], 1 - alarms / alarms[-1]
    # Just under the row's own posterior, so that rounding cannot leave that row out.
    thresholds = np.exp(log_posterior[order[starts]]) * (1 - 1e-12)

    def point(at: int) -> Cutoff[float]:
        return Cutoff(
            threshold=thresholds[at], sensitivity=sensitivity[at], specificity=specificity[at]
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
) -> Reliability:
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


def _run_starts(ranked: Floats) -> Ints:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.concatenate([[True], ranked[1:] != ranked[:-1]]))
