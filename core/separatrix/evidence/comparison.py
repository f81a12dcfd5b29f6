"""Two models on the same labelled rows. Pairing by row removes the noise that they share."""

from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from separatrix.data.arrays import Floats, Ints
from separatrix.evidence.design import Design
from separatrix.results import Number, Vector


class Difference(TypedDict):
    """This model minus the other, with 95% limits."""

    difference: Number
    interval: Vector


class Comparison(TypedDict):
    """`agreement` is the share of rows that both decide alike, or both leave undecided."""

    against: NotRequired[str]
    log_loss: Difference
    accuracy: Difference
    agreement: Number


class Verdicts(NamedTuple):
    """What one model made of each row."""

    losses: Floats
    decided: Ints
    """In one coding for both models and the truth; negative where the model abstained."""


def compare(ours: Verdicts, theirs: Verdicts, truth: Ints, design: Design) -> Comparison:
    losses = ours.losses - theirs.losses
    loss = design.mean(losses)
    (right, influences), (other_right, other_influences) = (
        _accuracy(model.decided, truth, design) for model in (ours, theirs)
    )
    agreement = design.mean(1.0 * (ours.decided == theirs.decided))
    # Few disagreements would give limits of almost no width, so one is imagined in each direction.
    is_same = not losses.any() and np.array_equal(ours.decided, theirs.decided)
    unseen = 0 if is_same else 2 / design.size**2
    limits = design.interval(right - other_right, influences - other_influences, unseen)
    return {
        "log_loss": {"difference": loss, "interval": design.interval(loss, losses)},
        "accuracy": {"difference": right - other_right, "interval": limits.clip(-1, 1)},
        "agreement": min(agreement, 1.0),
    }


def _accuracy(decided: Ints, truth: Ints, design: Design) -> tuple[float, Floats]:
    """The share right among the decided rows, and each row's influence on that ratio."""
    judged, right = 1.0 * (decided >= 0), 1.0 * (decided == truth)
    coverage = design.mean(judged)
    accuracy = design.mean(right) / coverage
    return accuracy, (right - accuracy * judged) / coverage
