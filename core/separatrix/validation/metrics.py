"""Metrics of scored rows under a decision rule. Given priors, rates are weighted to them."""

from typing import Any

import numpy as np

from separatrix.data.arrays import Floats, Ints, log_softmax
from separatrix.data.plain import plain, whole
from separatrix.decision.prevalence import wilson
from separatrix.decision.rule import Rule
from separatrix.validation import curves
from separatrix.validation.scores import Scores

CONFUSION_CLASSES = 500
CURVE_CLASSES = 20
RATES = ("sensitivity", "specificity", "ppv", "npv", "f1")


def decisions(scores: Scores, rule: Rule, log_priors: Floats | None = None) -> tuple[Floats, Ints]:
    """Log posteriors (K, m) and decided classes."""
    # A fold's missing class and a zero prior could otherwise rule out every class together.
    discriminant = scores.log_likelihoods.clip(min=-1e300)
    discriminant += rule.log_priors if log_priors is None else log_priors
    log_posterior = log_softmax(discriminant)
    return log_posterior, rule.decide(discriminant, np.exp(log_posterior))


def confusion_of(scores: Scores, decided: Ints) -> Floats:
    """Weights (K, K + 1), true by decided; the last column holds the rows that abstained."""
    width = len(scores.log_likelihoods) + 1
    cells = scores.codes * width + decided % width
    return np.bincount(cells, scores.weights, (width - 1) * width).reshape(-1, width)


def shown_confusion(counts: Floats, scores: Scores) -> Any:
    """A sample's counts are estimates, rounded so that each class keeps its total."""
    if scores.is_sample:
        counts = np.diff(counts.cumsum(axis=1).round(), axis=1, prepend=0)
    return whole(counts) if len(counts) <= CONFUSION_CLASSES else None


def metrics(
    scores: Scores,
    rule: Rule,
    decided: Ints | None = None,
    log_priors: Floats | None = None,
    with_curves: bool = True,
) -> dict[str, Any]:
    """Rates cover the rows that were decided; `coverage` says what share those were."""
    log_posterior, own_decisions = decisions(scores, rule, log_priors)
    counts = confusion_of(scores, own_decisions if decided is None else decided)
    classes, codes, totals = rule.classes, scores.codes, counts.sum(axis=1)
    with np.errstate(all="ignore"):
        shares = totals if rule.prevalence is None else rule.prevalence * (totals > 0)
        shares = shares / shares.sum()
        per_row = np.where(totals > 0, shares / totals, 0)
        weights = scores.weights * per_row[codes]
        table = counts[:, :-1] * per_row[:, None]
        coverage = table.sum()
        table /= coverage
        # A sample that stands for many more rows is only as precise as its own size.
        sizes = _sample_sizes(scores, totals) * np.nan_to_num(1 - counts[:, -1] / totals)
        rates = _class_rates(table, counts[:, :-1])
        intervals = _intervals(table, rates, sizes, weighted=rule.prevalence is not None)
        accuracy, chance = table.trace(), table.sum(axis=0) @ table.sum(axis=1)

        posterior, rows = np.exp(log_posterior), np.arange(len(codes))
        misses = np.square(posterior).sum(axis=0) - 2 * posterior[codes, rows] + 1
        surprise = -np.where(weights > 0, log_posterior[codes, rows], 0)
        ranking = (
            log_posterior  # Ranks are taken at the training shares, so priors leave AUC alone.
        )
        if log_priors is not None or "priors" in rule.options:
            ranking = log_softmax(scores.log_likelihoods + np.log(rule.shares)[:, None])
        auc = curves.hand_till(curves.pairwise_auc(ranking, codes, scores.weights))
        if len(classes) == 2:
            intervals["auc"] = curves.auc_interval(auc, _sample_sizes(scores, totals))
        costs = 1 - np.eye(len(classes)) if rule.costs is None else rule.costs
        found = {
            "rows": whole(totals.sum()),
            "sampled_rows": len(codes) if scores.is_sample else None,
            "prevalence": dict(zip(classes, shares, strict=True)),
            "accuracy": accuracy,
            "balanced_accuracy": _mean(rates["sensitivity"], totals > 0),
            "kappa": (accuracy - chance) / (1 - chance),
            "auc": auc,
            "log_loss": weights @ surprise,
            "brier": weights @ misses / (2 if len(classes) == 2 else 1),
            "expected_cost": (table * costs).sum(),
            "coverage": coverage,
            "abstained": whole(counts[:, -1].sum()),
            "confusion": shown_confusion(counts[:, :-1], scores),
            "per_class": {
                name: {rate: rates[rate][k] for rate in RATES}
                | {"rows": whole(totals[k])}
                | {"intervals": {rate: intervals[rate][:, k] for rate in RATES[:4]}}
                for k, name in enumerate(classes)
            },
            "macro": {rate: _mean(rates[rate], totals > 0) for rate in RATES},
            "micro": _micro(accuracy, len(classes)),
            "weighted": {rate: _mean(rates[rate], table.sum(axis=1)) for rate in RATES},
            "intervals": {name: limits for name, limits in intervals.items() if name not in RATES},
        }
        if with_curves and weights.any():
            found["calibration"] = curves.reliability(posterior, codes, weights, classes)
            found["roc"] = {
                name: curves.roc(log_posterior[k], codes == k, weights)
                for k, name in enumerate(classes if len(classes) <= CURVE_CLASSES else ())
                if 0 < shares[k] < 1
            }
    return plain(found)


def _sample_sizes(scores: Scores, totals: Floats) -> Floats:
    sampled = np.bincount(scores.codes, minlength=len(totals))
    return np.minimum(sampled, totals) if scores.is_sample else totals


def _class_rates(table: Floats, counts: Floats) -> dict[str, Floats]:
    hits, true, called = table.diagonal(), table.sum(axis=1), table.sum(axis=0)
    others = (true.sum() - true).clip(min=0)
    cleared = (others - (called - hits)).clip(min=0)
    return {
        "sensitivity": counts.diagonal() / counts.sum(axis=1),
        "specificity": cleared / others,
        "ppv": hits / called,
        "npv": cleared / (cleared + true - hits),
        "f1": 2 * hits / (true + called),
    }


def _intervals(
    table: Floats, rates: dict[str, Floats], sizes: Floats, weighted: bool
) -> dict[str, Any]:
    """Wilson's limits. Those of a weighted rate are combined from its parts (Zou and Donner)."""
    true, called = table.sum(axis=1), table.sum(axis=0)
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
        found["accuracy"] = wilson(table.trace(), count)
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


def _mean(values: Floats, weights: Any) -> float:
    """A rate that is undefined for a class with rows counts as 0, as in scikit-learn."""
    return float(np.nan_to_num(values) @ weights / np.sum(weights))


def _micro(accuracy: float, class_count: int) -> dict[str, float]:
    cleared = 1 - (1 - accuracy) / (class_count - 1)
    return dict(zip(RATES, (accuracy, cleared, accuracy, cleared, accuracy), strict=True))
