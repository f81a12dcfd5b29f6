"""Class shares of an unlabelled batch, by maximum likelihood (Saerens et al. 2002)."""

from dataclasses import dataclass

import numpy as np

from separatrix.data.arrays import Floats, Ints, softmax
from separatrix.errors import Notice, SeparatrixError

Z95 = 1.959963984540054
LEAST_ROWS = 30
ATYPICAL = 0.01


@dataclass(frozen=True, slots=True, eq=False)
class Prevalence:
    shares: Floats
    """(K,)"""
    interval: Floats
    """(K, 2), at 95%."""
    rows: int
    warnings: list[Notice]
    shifted: tuple[str, ...] = ()
    """The features that were left out, since their means fit no mixture of the classes."""


def require_batch(count: int, class_count: int) -> None:
    if count < (least := max(LEAST_ROWS, 2 * class_count)):
        raise SeparatrixError(
            "batch_too_small",
            f"{count} rows are too few to estimate prevalence. Send {least}, or give priors.",
        )


def estimate_prevalence(log_likelihoods: Floats, training_counts: Floats) -> Prevalence:
    """From (K, n) log-likelihoods. The interval allows for the error of the training sample too."""
    class_count, count = log_likelihoods.shape
    require_batch(count, class_count)
    likelihoods = softmax(log_likelihoods).clip(min=1e-200)
    shares = _maximise(likelihoods)

    ratios = likelihoods / (shares @ likelihoods)
    slopes = ratios - 1
    # A class's own rows vary too, and the training sample saw only so many of them.
    posterior = ratios * shares[:, None]
    class_slopes = posterior @ slopes.T / (count * shares[:, None]).clip(min=1e-300)
    caution = shares**2 / training_counts
    row_weights = (caution / (count * shares).clip(min=1e-300)) @ posterior
    noise = (slopes * (row_weights + 1 / count**2)) @ slopes.T
    noise -= (class_slopes.T * caution) @ class_slopes
    # Shares sum to 1, so only changes that sum to 0 are possible. Adding 1 conditions the others.
    level = np.eye(class_count) - 1 / class_count
    information = level @ (slopes @ slopes.T / count) @ level
    response = level @ np.linalg.inv(information + 1 + 1e-9 * np.eye(class_count)) @ level
    variances = np.einsum("ij,ij->i", response @ noise, response)
    variances = np.maximum(variances, response.diagonal() / count)
    # The size of a plain count that would be as precise; at a share of 0, the likelihood's slope.
    sizes = np.maximum(shares * (1 - shares), np.sqrt(variances)) / variances.clip(min=1e-300)
    steepness = -2 * count * slopes.mean(axis=1)
    sizes = np.maximum(sizes, np.where(shares > 1 - 1e-6, steepness.max(), steepness))
    return Prevalence(shares, wilson(shares, sizes.clip(max=count)).T, count, [])


def _maximise(likelihoods: Floats) -> Floats:
    """EM, with the squared extrapolation of Varadhan and Roland (2008)."""

    def step(shares: Floats) -> Floats:
        return shares * (likelihoods @ (1 / (shares @ likelihoods))) / likelihoods.shape[1]

    def fit(shares: Floats) -> float:
        return float(np.log(shares @ likelihoods).sum())

    shares = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(500):
        twice = step(once := step(shares))
        change, bend = once - shares, twice - 2 * once + shares
        if np.abs(change).max() < 1e-11:
            break
        stride = max(1.0, float(np.linalg.norm(change) / (np.linalg.norm(bend) + 1e-30)))
        leap = np.maximum(shares + 2 * stride * change + stride**2 * bend, twice / 10)
        shares = max(step(leap / leap.sum()), twice, key=fit)
    return shares


def wilson(rates: Floats, sizes: Floats) -> Floats:
    """Wilson's 95% limits (2, ...) for proportions."""
    pull = Z95**2 / sizes
    half = np.sqrt(pull * rates * (1 - rates) + pull**2 / 4)
    limits = (rates + pull / 2 + np.array([-half, half])) / (1 + pull)
    return np.array([limits[0].clip(0, rates), limits[1].clip(rates, 1)])


def atypical_rows(typicality: Floats) -> list[Notice]:
    """Warn if clearly more rows than chance allows are typical of no class."""
    count = typicality.shape[1]
    odd = int((typicality.max(axis=0) < ATYPICAL).sum())
    if odd <= 0.05 * count + 2 * np.sqrt(ATYPICAL * count):
        return []
    message = (
        f"{odd:,} of {count:,} rows are typical of no class (p < {ATYPICAL}). The features may "
        "have drifted since training, which makes the estimate unreliable."
    )
    return [Notice("atypical_rows", message)]


def disagreeing_count(
    shares: Floats, decided: Ints, confusion: Floats, sizes: Floats
) -> list[Notice]:
    """Warn if counting decisions, adjusted by the validated error rates, tells another story."""
    if not sizes.all():
        return []
    rates = (confusion / confusion.sum(axis=1, keepdims=True)).T
    seen, expected = np.bincount(decided, minlength=len(shares)) / len(decided), rates @ shares
    smooth = (rates * sizes + 1) / (sizes + 2)
    variances = (smooth * (1 - smooth)) @ (shares**2 / sizes + shares / len(decided))
    if (np.abs(seen - expected) <= 3 * np.sqrt(variances) + 0.005).all():
        return []
    gap = np.abs(np.linalg.lstsq(rates, seen)[0] - shares).max()
    message = (
        f"An adjusted count of the decisions differs from this estimate by up to {gap:.1%}. The "
        "features may have drifted, or the model is miscalibrated; check a labelled sample."
    )
    return [Notice("estimates_disagree", message)]
