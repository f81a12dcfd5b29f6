"""A model's members, and how it compared with plain LDA, in a sentence or two."""

from collections.abc import Sequence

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


def in_words(members: Sequence[Member], validation: Validation | None) -> str:
    names = [NAMES.get(member["method"], member["method"]) for member in members]
    if len(members) == 1:
        return f"{names[0][0].upper()}{names[0][1:]}.{_comparison(validation)}"
    *first, last = (f"{n} ({m['weight']:.0%})" for n, m in zip(names, members, strict=True))
    return f"A pool of {', '.join(first)} and {last}.{_comparison(validation)}"


def _comparison(validation: Validation | None) -> str:
    if not validation or (gain := validation.get("gain_over_lda")) is None:
        return ""
    lda = validation["baselines"]["lda"]
    rival = "the best shrunk LDA (plain LDA needs more rows)" if lda["shrinkage"] else "plain LDA"
    return (
        f" On held-out rows its log loss was {abs(gain):.0%} {'lower' if gain >= 0 else 'higher'} "
        f"than that of {rival}: {lda['log_loss'] * (1 - gain):.3g} against {lda['log_loss']:.3g}."
    )
