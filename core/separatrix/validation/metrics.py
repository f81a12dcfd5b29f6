"""Metrics of scored rows under a decision rule. Given priors, rates are weighted to them."""

from typing import Any

import numpy as np

from separatrix.data.arrays import Floats, Ints, log_softmax
from separatrix.data.plain import plain, whole
from separatrix.decision.rule import Rule
from separatrix.results import Metrics
from separatrix.validation import curves
from separatrix.validation.rates import RATES, Margins, averages, class_rates, intervals_of
from separatrix.validation.scores import Scores

CONFUSION_CLASSES = 500
CURVE_CLASSES = 20


def decisions(scores: Scores, rule: Rule, log_priors: Floats | None = None) -> tuple[Floats, Ints]:
    """Log posteriors (K, m) and decided classes."""
    # A fold's missing class and a zero prior could otherwise rule out every class together.
    discriminant = scores.log_likelihoods.clip(min=-1e300)
    discriminant += rule.log_priors if log_priors is None else log_priors
    log_posterior = log_softmax(discriminant)
    return log_posterior, rule.decide(discriminant, np.exp(log_posterior))


def confusion_of(scores: Scores, decided: Ints) -> Floats:
    """Weights (K, K), true by decided, of the rows that did not abstain."""
    size = len(scores.log_likelihoods)
    cells = scores.codes * size + decided % size
    return np.bincount(cells, scores.weights * (decided >= 0), size**2).reshape(size, size)


def shown_confusion(scores: Scores, decided: Ints) -> Any:
    """A sample's counts are estimates, rounded so that each class keeps its total."""
    if len(scores.log_likelihoods) > CONFUSION_CLASSES:
        return None
    counts = confusion_of(scores, decided)
    if scores.is_sample:
        counts = np.diff(counts.cumsum(axis=1).round(), axis=1, prepend=0)
    return whole(counts)


@np.errstate(all="ignore")
def metrics(
    scores: Scores,
    rule: Rule,
    decided: Ints | None = None,
    log_priors: Floats | None = None,
    with_curves: bool = True,
) -> Metrics:
    """Rates cover the rows that were decided; `coverage` says what share those were."""
    log_posterior, own_decisions = decisions(scores, rule, log_priors)
    decided = own_decisions if decided is None else decided
    classes, codes, rows = rule.classes, scores.codes, np.arange(len(decided))

    def by_class(weights: Floats, which: Ints = codes) -> Floats:
        return np.bincount(which, weights, len(classes))

    totals, judged, right = by_class(scores.weights), decided >= 0, decided == codes
    shares = totals if rule.prevalence is None else rule.prevalence * (totals > 0)
    shares = shares / shares.sum()
    weights = scores.weights * (shares / totals)[codes]
    coverage = weights @ judged
    counted = weights * judged / coverage
    margins = Margins(
        by_class(counted * right), by_class(counted), by_class(counted, decided.clip(0))
    )
    rates = class_rates(
        margins, by_class(scores.weights * right) / by_class(scores.weights * judged)
    )
    accuracy, chance = margins.hits.sum().clip(max=1), margins.true @ margins.called
    sizes = scores.effective_sizes(right.astype(np.float64), judged)
    intervals = intervals_of(margins, rates, sizes, rule.prevalence is not None)

    posterior, ranking = np.exp(log_posterior), log_posterior
    if log_priors is not None or "priors" in rule.options:  # Priors leave AUC alone.
        ranking = log_softmax(scores.log_likelihoods + np.log(rule.shares)[:, None])
    auc = curves.hand_till(ranking, codes, scores.weights)
    if len(classes) == 2:
        intervals["auc"] = curves.auc_interval(
            auc,
            sizes if judged.all() else scores.effective_sizes(posterior[1], np.ones_like(judged)),
        )
    misses = np.einsum("km,km->m", posterior, posterior) - 2 * posterior[codes, rows] + 1
    means = averages(margins, rates, totals > 0)
    found: Metrics = {
        "rows": whole(totals.sum()),
        "sampled_rows": len(codes) if scores.is_sample else None,
        "prevalence": dict(zip(classes, shares, strict=True)),
        "accuracy": accuracy,
        "balanced_accuracy": means["macro"]["sensitivity"],
        "kappa": (accuracy - chance) / (1 - chance),
        "auc": auc,
        "log_loss": -weights @ np.where(weights > 0, log_posterior[codes, rows], 0),
        "brier": weights @ misses / (2 if len(classes) == 2 else 1),
        "expected_cost": counted
        @ (~right if rule.costs is None else rule.costs.of(codes, decided)),
        "coverage": coverage.clip(max=1),
        "abstained": whole(scores.weights @ ~judged),
        "confusion": shown_confusion(scores, decided),
        "per_class": {
            name: _rates_of(rates, k) | {"rows": count, "intervals": _rates_of(intervals, k)}
            for k, (name, count) in enumerate(zip(classes, whole(totals), strict=True))
        },
        "macro": means["macro"],
        "micro": means["micro"],
        "weighted": means["weighted"],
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


def _rates_of(by_rate: dict[str, Any], k: int) -> Any:
    return {rate: by_rate[rate][..., k][()] for rate in RATES if rate in by_rate}
