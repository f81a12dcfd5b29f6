"""A model's members, and how it compared with plain LDA, in a sentence or two."""

from collections.abc import Mapping, Sequence
from typing import Any

from separatrix.results import Member, Validation

NAMES = frozendict(
    lda="linear discriminant analysis",
    qda="quadratic discriminant analysis",
    rda="regularised discriminant analysis",
    pls="linear discriminant analysis of partial least squares scores",
    kernel="a kernel Fisher discriminant",
    shrunken_centroids="nearest shrunken centroids",
    laplacian="a Laplacian kernel on ranks",
    weighted_rbf="an RBF kernel on the most relevant features",
    rbf="an RBF kernel",
)


def in_words(
    members: Sequence[Member], options: Mapping[str, Any], validation: Validation | None
) -> str:
    names = [NAMES.get(member["method"], member["method"]) for member in members]
    if len(members) == 1:
        return f"{names[0][0].upper()}{names[0][1:]}{_changes(options)}.{_comparison(validation)}"
    *first, last = (f"{n} ({m['weight']:.0%})" for n, m in zip(names, members, strict=True))
    return f"A pool of {', '.join(first)} and {last}.{_comparison(validation)}"


def _changes(options: Mapping[str, Any]) -> str:
    made = {"shrunk": options["shrinkage"], "calibrated": options["temperature"]}
    words = " and ".join(word for word, value in made.items() if value)
    return words and f", {words}"


def _comparison(validation: Validation | None) -> str:
    if not validation or (gain := validation.get("gain_over_lda")) is None:
        return ""
    lda = validation["baselines"]["lda"]
    rival = "shrunk LDA (plain LDA needs more rows)" if lda["shrinkage"] else "plain LDA"
    theirs = lda["log_loss"] or 0
    verdict = f"{min(gain, 0.99):.0%} lower" if gain >= 0.01 else "no lower"
    return (
        f" On held-out rows its log loss was {verdict} than that of {rival}: "
        f"{theirs * (1 - gain):.3g} against {theirs:.3g}."
    )
