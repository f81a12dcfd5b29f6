"""The checks of assumptions: a verdict on each, and the figures behind it."""

from typing import Literal, NamedTuple

from separatrix.results import Analysis, Card, Check, Collinearity, Vif
from separatrix_service.report.blocks import Blocks, Column, picked, ranked, table
from separatrix_service.report.formats import count, fixed, number, p_value

CHECKS: dict[Literal["box_m", "mardia", "vif", "collinearity", "outliers"], str] = {
    "box_m": "Equal covariances (Box's M)",
    "mardia": "Normality (Mardia)",
    "vif": "Collinearity (VIF)",
    "collinearity": "Collinearity (condition index)",
    "outliers": "Outlying rows",
}
DIMENSIONS = 5


class Verdict(NamedTuple):
    check: str
    outcome: str
    text: str
    remedy: str = ""


def verdicts(card: Card, analysis: Analysis) -> list[Verdict]:
    found = []
    for key, check in CHECKS.items():
        part: Check = analysis[key]
        if "error" in part:
            found.append(Verdict(check, "untested", part["error"]))
        elif part["passed"]:
            found.append(Verdict(check, "met", part["verdict"]))
        elif key == "box_m" and card["options"]["pooling"] != 1:
            text = f"{part['verdict']} This model gives each class its own."
            found.append(Verdict(check, "allowed for", text))
        else:
            found.append(Verdict(check, "not met", part["verdict"], part["remedy"]))
    return found


def evidence(analysis: Analysis) -> Blocks:
    """A part with an error may still hold the figures of the classes that allow them."""
    if "log_determinants" in (box := analysis["box_m"]):
        columns = [
            Column("Covariance", ["(Pooled)", *analysis["classes"]]),
            Column(
                "Log determinant",
                [box["pooled_log_determinant"], *box["log_determinants"].values()],
                fixed,
            ),
        ]
        note = box.get("error") or (
            f"M = {fixed(box['M'])}, χ²({count(box['df'])}) = {fixed(box['chi2'])}, "
            f"p {'= ' * (box['p'] >= 0.001)}{p_value(box['p'])}."
        )
        yield table("Box's M", columns, note)
    if "error" not in analysis["mardia"]:
        columns = picked(
            analysis["mardia"]["classes"].values(),
            ("Rows", "rows", count),
            ("Skewness", "b1p", fixed),
            ("χ²", "skew_chi2", fixed),
            ("df", "skew_df", count),
            ("p", "skew_p", p_value),
            ("Kurtosis", "b2p", fixed),
            ("z", "kurtosis_z", fixed),
            ("p", "kurtosis_p", p_value),
        )
        note = "A large class is tested on a sample, and one with a singular covariance not at all."
        yield table("Mardia's tests", [Column("Class", analysis["classes"]), *columns], note)
    if "error" not in analysis["collinearity"]:
        yield from _collinearity(analysis["features"], analysis["vif"], analysis["collinearity"])
    if rows := analysis["outliers"].get("rows"):
        columns = picked(
            rows,
            ("Row", "row", None),
            ("Class", "class", None),
            ("Squared distance", "distance", number),
        )
        note = f"{count(analysis['outliers']['count'])} in all, farthest first."
        yield table("Outlying rows", columns, note)


def _collinearity(features: list[str], vif: Vif, found: Collinearity) -> Blocks:
    indices = found["condition_indices"]
    weakest = zip(indices[::-1], found["variance_proportions"][::-1][:DIMENSIONS], strict=False)
    columns = [Column("Feature", features), Column("VIF", vif["values"], fixed)]
    columns += [Column(f"Index {number(index)}", shares, fixed) for index, shares in weakest]
    note = (
        f"Variance proportions under the largest {len(columns) - 2} of {len(indices):,} condition "
        "indices. Two or more above 0.5 under an index above 30 mark a near dependency."
    )
    yield table("Collinearity", columns, note, ranked(vif["values"]), "by VIF, the highest")
