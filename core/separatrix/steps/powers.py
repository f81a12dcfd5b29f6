"""The power transforms of Box and Cox, and of Yeo and Johnson, and their likeliest powers.

Both are (exp(a s) - 1) / a. For Box-Cox, s is the log and a the power. For Yeo-Johnson, s is the
signed log of 1 + |x|, and a is lower by 2 where x is negative.
"""

import numpy as np

from separatrix.data.arrays import Floats, blocks

MOST_STEPS = 60


@np.errstate(all="ignore")
def power_transform(values: Floats, powers: Floats, function: str) -> Floats:
    logs, offsets = _logs(values, function)
    exponents = powers - offsets + 1e-150  # At 0 this gives the limit, which is the log itself.
    return np.expm1(logs * exponents) / exponents


@np.errstate(all="ignore")
def best_powers(values: Floats, weights: Floats, function: str) -> Floats:
    """The power in [-5, 5] under which each column is most likely to be normal."""
    powers = np.ones(values.shape[1])
    for span in blocks(len(powers), 8 * len(values)):
        powers[span] = _by_newton(np.ascontiguousarray(values[:, span].T), weights, function)
    return powers


def _logs(values: Floats, function: str) -> tuple[Floats, Floats]:
    if function == "box_cox":
        return np.log(values), np.zeros(values.shape)
    return np.copysign(np.log1p(np.abs(values)), values), 2.0 * (values < 0)


def _by_newton(features: Floats, weights: Floats, function: str) -> Floats:
    """The misfit is convex in the power, so each slope also narrows a bracket to fall back on."""
    logs, offsets = _logs(features, function)
    logs, shares = np.nan_to_num(logs), weights * ~np.isnan(features)
    shares /= shares.sum(axis=1, keepdims=True)
    # Beyond these bounds large values would all be squashed into the same few digits, or overflow.
    top, bottom = logs.max(axis=1, initial=1), logs.min(axis=1, initial=-1)
    low = np.maximum(np.maximum(-5, -15 / top), 2 + 200 / bottom if function != "box_cox" else -5)
    high = np.minimum(np.minimum(5, 2 - 15 / bottom), 200 / top)
    powers = np.clip(1.0, low, high)
    moving = np.flatnonzero(np.fmax.reduce(features, axis=1) > np.fmin.reduce(features, axis=1))
    for _ in range(MOST_STEPS):
        if not len(moving):
            break
        now = powers[moving]
        slope, curvature = _misfit(logs[moving], now[:, None] - offsets[moving], shares[moving])
        high[moving[slope > 0]], low[moving[slope < 0]] = now[slope > 0], now[slope < 0]
        aim, least, most = now - slope / curvature, low[moving], high[moving]
        is_inside = (least <= aim) & (aim <= most)
        powers[moving] = np.where(is_inside, aim, (least + most) / 2)
        # Newton's steps square the error, so one this short leaves next to none.
        moving = moving[np.abs(powers[moving] - now) > np.where(is_inside, 1e-4, 1e-8)]
    return powers


def _misfit(logs: Floats, exponents: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The first two derivatives, by the power, of log(SD) - (power - 1) x the mean log."""
    exponents[np.abs(exponents) < 1e-6] = 1e-6  # The derivatives lose their digits nearer to 0.
    bent = np.expm1(logs * exponents)
    pulled = logs * (bent + 1)
    bent /= exponents
    first = (pulled - bent) / exponents
    second = (logs * pulled - 2 * first) / exponents
    for part in bent, first:
        part -= np.vecdot(shares, part)[:, None]
    weighted = shares * bent
    variance = np.vecdot(weighted, bent)
    slope = np.vecdot(weighted, first) / variance
    curvature = (np.vecdot(shares * first, first) + np.vecdot(weighted, second)) / variance
    return slope - np.vecdot(shares, logs), curvature - 2 * slope**2
