"""Rates of right and wrong decisions, with their 95% intervals."""

from typing import Any, NamedTuple

import numpy as np

from separatrix.data.arrays import Floats
from separatrix.decision.prevalence import wilson

RATES = ("sensitivity", "specificity", "ppv", "npv", "f1")


class Margins(NamedTuple):
    """All that the rates need of a confusion matrix, as shares (K,) of the decided rows."""

    hits: Floats
    true: Floats
    called: Floats


def class_rates(margins: Margins, sensitivity: Floats) -> dict[str, Floats]:
    """`sensitivity` comes from the raw counts, so that a class with a prior of 0 has one too."""
    hits, true, called = margins
    others = (true.sum() - true).clip(min=0)
    cleared = (others - (called - hits)).clip(min=0)
    return {
        "sensitivity": sensitivity,
        "specificity": cleared / others,
        "ppv": hits / called,
        "npv": cleared / (cleared + true - hits),
        "f1": 2 * hits / (true + called),
    }


def averages(margins: Margins, rates: dict[str, Floats], present: Any) -> dict[str, Any]:
    """A rate that is undefined for a class with rows counts as 0, as in scikit-learn."""

    def means(weights: Any) -> dict[str, float]:
        return {rate: np.nan_to_num(rates[rate]) @ weights / weights.sum() for rate in RATES}

    accuracy = margins.hits.sum()
    cleared = 1 - (1 - accuracy) / (len(present) - 1)
    micro = dict(zip(RATES, (accuracy, cleared, accuracy, cleared, accuracy), strict=True))
    return {"macro": means(present), "micro": micro, "weighted": means(margins.true)}


def intervals_of(
    margins: Margins, rates: dict[str, Floats], sizes: Floats, weighted: bool
) -> dict[str, Any]:
    """Wilson's limits. Those of a weighted rate are combined from its parts (Zou and Donner)."""
    hits, true, called = margins
    blur = np.where(sizes > 0, true**2 / sizes, 0)
    sensitivity = wilson(rates["sensitivity"], sizes)
    specificity = wilson(rates["specificity"], (1 - true) ** 2 / (blur.sum() - blur))
    reach = np.nan_to_num(sensitivity - rates["sensitivity"])

    def mixed(shares: Floats) -> Floats:
        centre = np.nan_to_num(rates["sensitivity"]) @ shares
        return (centre + [-1, 1] * np.linalg.norm(reach * shares, axis=1)).clip(0, 1)

    found = {"sensitivity": sensitivity, "specificity": specificity}
    found["balanced_accuracy"] = mixed((sizes > 0) / np.count_nonzero(sizes))
    if weighted:
        found["accuracy"] = mixed(true)
        found["ppv"] = _predictive(
            true / (1 - true), sensitivity, 1 - specificity[::-1], rates["ppv"]
        )
        found["npv"] = _predictive(
            (1 - true) / true, specificity, 1 - sensitivity[::-1], rates["npv"]
        )
    else:
        count = 1 / blur.sum()
        found["accuracy"] = wilson(hits.sum(), count)
        found["ppv"] = wilson(rates["ppv"], count * called)
        found["npv"] = wilson(rates["npv"], count * (1 - called))
    return found


def _predictive(odds: Floats, right: Floats, wrong: Floats, value: Floats) -> Floats:
    """Limits of odds right / (odds right + wrong), from the (2, K) limits of those two rates."""
    logs = np.log(np.array([right, 1 / wrong[::-1]]))
    middles = np.log(np.array([right.mean(axis=0), 1 / wrong.mean(axis=0)]))
    reach = np.linalg.norm(logs - middles[:, None], axis=0) * [[-1], [1]]
    limits = 1 / (1 + np.exp(-middles.sum(axis=0) - reach) / odds)
    return np.array([np.minimum(limits[0], value), np.maximum(limits[1], value)])
