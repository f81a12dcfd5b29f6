"""Validated rates as counts of people, which readers judge better than percentages."""

from typing import TypedDict

import numpy as np

from separatrix.results import ClassRates, Metrics
from separatrix_service.report.blocks import Record

FEWEST = 5
"""People of the class, below which the population is made ten times larger."""
POPULATIONS = (1_000, 10_000, 100_000, 1_000_000)


class Counts(TypedDict):
    """What becomes of `people` at the prevalence in force, for one class against the rest."""

    people: int
    members: int
    found: int
    missed: int
    false_alarms: int
    cleared: int
    undecided: int
    most_missed: int
    """This and the next are upper 95% limits."""
    most_false_alarms: int


def expected_counts(metrics: Metrics) -> dict[str, Counts]:
    """For each class that has a sensitivity and a specificity."""
    per_class, confusion = metrics["per_class"], metrics["confusion"]
    shares = np.array(list(metrics["prevalence"].values()))
    decided = shares * metrics["coverage"]
    if confusion is not None:  # Classes abstain at different rates.
        rows = [rates["rows"] or 1 for rates in per_class.values()]
        decided = shares * np.sum(confusion, axis=1) / rows
    judged = decided.sum()
    return {
        name: _counts(rates, share, own, judged - own)
        for (name, rates), share, own in zip(per_class.items(), shares, decided, strict=True)
        if share and None not in (rates["sensitivity"], rates["specificity"])
    }


def _counts(rates: ClassRates, share: float, own: float, others: float) -> Counts:
    """`own` and `others` are the shares of the population that get a decision."""
    people = next((n for n in POPULATIONS if round(n * share, 6) >= FEWEST), POPULATIONS[-1])
    # Whole groups are rounded first, so that the counts always add up.
    members = round(people * share)
    judged = min(members, round(people * own))
    rest = min(people - members, round(people * others))
    found, cleared = round(judged * rates["sensitivity"]), round(rest * rates["specificity"])
    lowest = {rate: limits[0] or 0 for rate, limits in rates["intervals"].items()}
    return Counts(
        people=people,
        members=members,
        found=found,
        missed=judged - found,
        false_alarms=rest - cleared,
        cleared=cleared,
        undecided=people - judged - rest,
        most_missed=judged - round(judged * lowest["sensitivity"]),
        most_false_alarms=rest - round(rest * lowest["specificity"]),
    )


def has_priors(decision: Record) -> bool:
    """Whether rates are weighted to a prevalence other than that of the rows."""
    return decision.get("priors") not in (None, "estimate")


def class_of_interest(metrics: Metrics, decision: Record) -> str:
    """The one that a threshold names; or else the rarest, or of several the hardest to find."""
    shares, rates = metrics["prevalence"], metrics["per_class"]
    present = [name for name in reversed(shares) if shares[name]]
    if named := [name for name in decision.get("threshold", ()) if name in present]:
        return named[0]
    if len(shares) == 2 or has_priors(decision):
        return min(present, key=lambda name: round(shares[name], 9))
    return min(present, key=lambda name: rates[name]["sensitivity"] or 0)
