"""What a clinical validation asks of a risk: is it calibrated, and is it worth acting on?"""

from typing import TypedDict

import numpy as np
lazy from scipy.special import log_expit

from separatrix.data.arrays import Floats, Mask
from separatrix.evidence.design import Design
from separatrix.results import Vector

THRESHOLDS = np.arange(1, 100) / 100

NetBenefit = TypedDict(
    "NetBenefit", {"class": str, "threshold": Vector, "model": Vector, "all": Vector}
)
type Estimate = tuple[float, Floats]
"""With its 95% limits."""
_UNDEFINED: Estimate = np.nan, np.full(2, np.nan)


def calibration_slope(log_odds: Floats, event: Mask, design: Design) -> Estimate:
    """Of a logistic regression of the event on its claimed log odds: under 1 is too extreme."""
    cases, others = log_odds[event], log_odds[~event]
    if cases.min() >= others.max() or cases.max() <= others.min():
        return _UNDEFINED  # Without overlap, the steeper the better.
    predictors = np.array([log_odds, np.ones(len(event))])
    return _first_coefficient(predictors, np.zeros(len(event)), event, design)


def calibration_intercept(log_odds: Floats, event: Mask, design: Design) -> Estimate:
    """Calibration in the large: the intercept with the slope held at 1. Under 0 is too high."""
    return _first_coefficient(np.ones((1, len(event))), log_odds, event, design)


def net_benefit(name: str, risk: Floats, event: Mask, shares: Floats) -> NetBenefit:
    """The decision curve: hits less false alarms, which count as each threshold's odds."""
    passed, odds = THRESHOLDS.searchsorted(risk, "right"), THRESHOLDS / (1 - THRESHOLDS)
    hits, alarms = (
        np.bincount(passed, shares * side, len(odds) + 1)[::-1].cumsum()[::-1]
        for side in (event, ~event)
    )
    return {
        "class": name,
        "threshold": THRESHOLDS,
        "model": hits[1:] - odds * alarms[1:],
        "all": hits[0] - odds * alarms[0],
    }


def _first_coefficient(predictors: Floats, offset: Floats, event: Mask, design: Design) -> Estimate:
    """Logistic regression on (q, n) predictors, by Newton's method, with sandwich limits."""
    signs = np.where(event, 1, -1)
    signed, offset = predictors * signs, offset * signs

    def fit(coefficients: Floats) -> tuple[float, Floats]:
        """The mean log-likelihood, and each row's."""
        each = log_expit(offset + coefficients @ signed)
        return design.mean(each), each

    best, each = fit(coefficients := np.zeros(len(predictors)))
    for _ in range(200):
        misses = signed * -np.expm1(each)
        information = (misses * (design.shares * np.exp(each))) @ signed.T
        if not np.linalg.det(information) > 0:
            break
        inverse = np.linalg.inv(information)
        step = inverse @ (misses @ design.shares)
        if np.abs(step).max() < 1e-9:
            return coefficients[0], design.interval(coefficients[0], inverse[0] @ misses)
        step /= max(1, np.abs(step).max() / 50)
        while (tried := fit(coefficients + step))[0] < best * (1 + 1e-12):
            step /= 2
        coefficients, (best, each) = coefficients + step, tried
    return _UNDEFINED
