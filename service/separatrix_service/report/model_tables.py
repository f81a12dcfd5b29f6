"""Tables of what was fitted, and of what it was chosen from."""

import math

from separatrix.results import Analysis, Card, Validation
from separatrix_service.report.blocks import Blocks, Column, Record, needs, picked, ranked, table
from separatrix_service.report.formats import count, fixed, number, percent

CANDIDATES = 10


def classes(card: Card, analysis: Analysis) -> Blocks:
    counts = list((card["class_counts"] or {}).values())
    columns = [
        Column("Class", analysis["classes"]),
        Column("Rows", counts, count),
        Column("Share", [rows / analysis["n"] for rows in counts], percent),
        Column("Prior", list(analysis["priors"].values()), percent),
    ]
    yield table("Classes", columns)


def costs(decision: Record) -> Blocks:
    costs = [
        {"true": true, "decided": decided, "cost": cost}
        for true, row in decision.get("costs", {}).items()
        for decided, cost in row.items()
    ]
    if costs:
        fields = (
            ("True class", "true", None),
            ("Decided", "decided", None),
            ("Cost", "cost", number),
        )
        yield table("Costs", picked(costs, *fields), "Any other is 0 if right and 1 if wrong.")


@needs("validation", "Baselines")
def baselines(analysis: Analysis, validation: Validation) -> Blocks:
    shares = [share for share in validation["prevalence"].values() if share]
    entropy = -sum(share * math.log(share) for share in shares)
    found = {
        "This model": validation,
        "Always the commonest class": {"accuracy": max(shares), "log_loss": entropy},
    }
    note = "On held-out rows, at one prevalence."
    if "logistic" in (stored := validation.get("baselines", {})):
        if analysis["decision"].keys() & {"priors", "costs", "threshold", "min_posterior"}:
            note += " Logistic regression is left out, as it was judged under no decision options."
        else:
            found["Logistic regression"] = stored["logistic"]
    scores = ("Accuracy", "accuracy", percent), ("Log loss", "log_loss", fixed)
    columns = [Column("Classifier", list(found)), *picked(found.values(), *scores)]
    yield table("Baselines", columns, note)


def tuning(card: Card) -> Blocks:
    if len(candidates := card["candidates"]) > 1:
        best = sorted(candidates, key=lambda c: (c["log_loss"] is None, c["log_loss"]))
        plain = [c for c in best[CANDIDATES:] if (c["method"], c.get("shrinkage")) == ("lda", 0)]
        tuned = "relative_gamma" if card["method"] == "kernel" else "pooling"
        columns = picked(
            best[:CANDIDATES] + plain,
            ("Method", "method", None),
            (tuned.replace("_", " ").capitalize(), tuned, _setting),
            ("Shrinkage", "shrinkage", _setting),
            ("Temperature", "temperature", fixed),
            ("Log loss", "log_loss", number),
        )
        note = (
            f"The best {len(best[:CANDIDATES])} of {len(best)} by cross-validated log loss"
            f"{', and plain LDA' * len(plain[:1])}. The choice allows for chance, so it need not "
            "be the first; the training options state it. Tuning uses no decision options."
        )
        yield table("Candidates", columns, note)


def options(card: Card) -> Blocks:
    used = {
        name: _setting(value)
        for name, value in (card["options"] | {"temperature": card["temperature"]}).items()
        if isinstance(value, str | int | float)
    }
    columns = [Column("Option", list(used)), Column("Value", list(used.values()), str)]
    yield table("Training options", columns, "As resolved, with every automatic choice filled in.")


def published(card: Card) -> Blocks:
    weights, cutoffs = card["options"]["coefficients"], card["options"]["cutoffs"]
    columns = [Column("Feature", list(weights)), Column("Coefficient", [*weights.values()], _exact)]
    note = f"The intercept is {_exact(card['options']['intercept'])}."
    largest = ranked([abs(weight) for weight in weights.values()])
    yield table("Coefficients", columns, note, largest, "the largest", "CSV")
    columns = [
        Column("Zone", card["classes"]),
        Column("Score from", [None, *cutoffs], _exact),
        Column("Score to", [*cutoffs, None], _exact),
    ]
    note = "A score on a cut-off belongs to the zone nearer the middle, or else to the higher."
    yield table("Zones", columns, note)


def _setting(value: float | str | None) -> str:
    return (
        f"{value:.4g}" if isinstance(value, float) else "estimated" if value is None else str(value)
    )


def _exact(value: float | None) -> str:
    return "no limit" if value is None else f"{value:.15g}"
