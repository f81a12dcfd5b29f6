"""Folds share their training rows, so their errors go together and binomial limits are too narrow.

On noise the variance is about double. The excess fades as the signal comes to outweigh what was
fitted to chance, which shows in how much of the training rows' AUC fails to hold up.
"""

import numpy as np

from separatrix.data.arrays import log_softmax
from separatrix.validation.curves import hand_till
from separatrix.validation.scores import Scores

NEGLIGIBLE_OPTIMISM = 0.1
SLOPE = 3
"""Set by simulation, so that 95% limits cover about 95% from pure noise to clear signal."""


def design_effect(held_out: Scores, fitted: Scores) -> float:
    """From 1 to 2: how many cross-validated rows are worth one row of a separate test set."""
    apparent = _auc(fitted) - 0.5
    optimism = 1 - (_auc(held_out) - 0.5) / apparent if apparent > 0 else 1
    return float(np.fmin(2, np.fmax(1, 1 + SLOPE * (optimism - NEGLIGIBLE_OPTIMISM))))


def _auc(scores: Scores) -> float:
    ranking = log_softmax(scores.log_likelihoods.clip(min=-1e300))
    return hand_till(ranking, scores.codes, scores.weights)
