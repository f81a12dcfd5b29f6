"""Tables of what was fitted, and of what it was chosen from."""

import math

from separatrix.results import Analysis, Card, Validation
from separatrix_service.report.blocks import Blocks, Column, Record, needs, picked, ranked, table
from separatrix_service.report.formats import count, fixed, member, number, percent

CANDIDATES = 5
UNLISTED = ("method", "log_loss", "temperature")
BASELINES = {"lda": "LDA alone", "logistic": "Logistic regression"}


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
    rivals = {
        BASELINES[name]: stored
        for name, stored in validation.get("baselines", {}).items()
        if name in BASELINES
    }
    if analysis["decision"].keys() & {"priors", "costs", "threshold", "min_posterior"}:
        if rivals:
            note += " Other classifiers are left out: they were judged under no decision options."
    else:
        found |= rivals
    scores = ("Accuracy", "accuracy", percent), ("Log loss", "log_loss", fixed)
    columns = [Column("Classifier", list(found)), *picked(found.values(), *scores)]
    yield table("Baselines", columns, note)


def members(card: Card) -> Blocks:
    if card["method"] == "pool":
        columns = [
            Column("Member", [member(one["method"]) for one in card["members"]]),
            *picked(card["members"], ("Weight", "weight", percent)),
        ]
        note = "Each member's evidence is calibrated, and then weighted, on held-out rows."
        yield table("Members of the pool", columns, note)


def tuning(card: Card) -> Blocks:
    if len(candidates := card["candidates"]) < 2:
        return
    best = sorted(candidates, key=lambda one: (one["log_loss"] is None, one["log_loss"]))
    methods = [one["method"] for one in best]
    shown = [
        one
        for rank, one in enumerate(best)
        if rank < CANDIDATES or rank == methods.index(one["method"]) or one is candidates[0]
    ]
    columns = [
        *picked(shown, ("Method", "method", None)),
        Column("Settings", [_settings(one) for one in shown]),
        *picked(shown, ("Log loss", "log_loss", number)),
    ]
    note = (
        f"{len(shown)} of {len(best)} by cross-validated log loss: the best, the best of each "
        "method, and the first tried. The choice allows for chance, so it need not be the best. "
        "Tuning uses no decision options."
    )
    yield table("Candidates", columns, note)


def _settings(candidate: Record) -> str:
    own = {name: value for name, value in candidate.items() if name not in UNLISTED}
    return ", ".join(f"{name} {_setting(value)}" for name, value in own.items())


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
