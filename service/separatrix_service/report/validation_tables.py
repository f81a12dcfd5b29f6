"""Tables of how the model fared on held-out or new rows."""

import heapq
import math

from separatrix.results import Analysis, Roc, Validation
from separatrix_service.report.blocks import (
    COLUMNS,
    ROWS,
    Absent,
    Blocks,
    Column,
    Record,
    Table,
    needs,
    picked,
    ranked,
    table,
)
from separatrix_service.report.formats import (
    Format,
    count,
    fixed,
    number,
    percent,
    span,
    stand_ins,
    tagged,
)
from separatrix_service.report.outcomes import class_of_interest, expected_counts, has_priors

MISTAKES = 10
BRACKETS = "95% intervals are in brackets."
METRICS: tuple[tuple[str, str, Format], ...] = (
    ("Accuracy", "accuracy", percent),
    ("Balanced accuracy", "balanced_accuracy", percent),
    ("Cohen's kappa", "kappa", fixed),
    ("AUC", "auc", fixed),
    ("Log loss", "log_loss", fixed),
    ("Brier score", "brier", fixed),
    ("Expected cost", "expected_cost", fixed),
    ("Rows decided", "coverage", percent),
)
RATES = {"Sensitivity": "sensitivity", "Specificity": "specificity", "PPV": "ppv", "NPV": "npv"}


@needs("validation", "Confusion matrix")
def confusion(analysis: Analysis, validation: Validation) -> Blocks:
    classes, counts = analysis["classes"], validation["confusion"]
    if counts is None:
        yield Absent("Confusion matrix", "There are too many classes to set each against each.")
        return
    names = classes[:ROWS]
    shares = [[cell / (sum(row) or 1) for cell in row[:ROWS]] for row in counts[:ROWS]]
    if len(classes) <= COLUMNS:
        cells = [list(map(count, row)) for row in counts]
        headings, note = names, "Counts of the rows judged; columns are the decided class."
    else:
        cells = [[f"{max(100 * s, 1):.0f}" if s else "" for s in row] for row in shares]
        headings = stand_ins(names)
        names = tagged(headings, names)
        note = "Per cent of each class's rows; columns are the decided class."
    if len(classes) > ROWS:
        note += f" Shown: the first {ROWS} of {len(classes):,} classes; the rest is in the JSON."
    if has_priors(analysis["decision"]):
        note += " Every rate comes from these decisions, with each class weighted to its prior."
    if validation["abstained"]:
        note += f" The model abstained on {count(validation['abstained'])} more rows."
    rows = [[name, *row] for name, row in zip(names, cells, strict=True)]
    yield Table("Confusion matrix", ["True class", *headings], rows, 1, note, shares)


def mistakes(analysis: Record) -> Blocks:
    classes, counts = analysis["classes"], analysis["validation"].get("confusion") or []
    wrong = [
        {"true": classes[i], "decided": classes[j], "rows": cell}
        for i, row in enumerate(counts)
        for j, cell in enumerate(row)
        if cell and i != j
    ]
    if wrong and len(classes) > COLUMNS:
        worst = heapq.nlargest(MISTAKES, wrong, key=lambda pair: pair["rows"])
        fields = ("True class", "true", None), ("Decided", "decided", None), ("Rows", "rows", count)
        note = f"{len(worst)} of the {len(wrong):,} kinds of mistake that were made."
        yield table("Commonest mistakes", picked(worst, *fields), note)


@needs("validation", "Validation")
def performance(analysis: Analysis, validation: Validation) -> Blocks:
    columns = [
        Column("Measure", [name for name, _, _ in METRICS]),
        Column("Value", [_estimate(validation, key, form) for _, key, form in METRICS], str),
    ]
    note = BRACKETS
    if len(analysis["classes"]) == 2:
        note += " That of the AUC is Newcombe's variant of Hanley and McNeil's."
    if "resubstitution" in validation and not has_priors(analysis["decision"]):
        flattered = percent(validation["resubstitution"]["accuracy"])
        note += f" The training rows, which flatter, have an accuracy of {flattered}."
    yield table("Performance", columns, note)

    rates = list(validation["per_class"].values())
    columns = [Column("Class", analysis["classes"]), *picked(rates, ("Rows", "rows", count))]
    for name, key in RATES.items():
        columns.append(Column(name, [_estimate(own, key, percent, "\n") for own in rates], str))
    columns += picked(rates, ("F1", "f1", fixed))
    worst = ranked([-(own["f1"] or 0) for own in rates])
    yield table("Rates by class", columns, BRACKETS, worst, "the weakest")
    if validation.get("roc"):
        yield _cutoffs(validation["roc"])


def people(analysis: Record) -> Blocks:
    """The confusion matrix as it would be at the prevalence given."""
    validation, decision = analysis["validation"], analysis["decision"]
    if "error" in validation or not has_priors(decision):
        return
    name = class_of_interest(validation, decision)
    if (counts := expected_counts(validation).get(name)) is None:
        return
    classes, cells = (
        analysis["classes"],
        [
            [counts["cleared"], counts["false_alarms"]],
            [counts["missed"], counts["found"]],
        ],
    )
    sides = classes if len(classes) == 2 else ["Any other", name]
    if sides[0] == name:
        cells = [row[::-1] for row in cells[::-1]]
    columns = [Column("True class", sides)]
    columns += [Column(side, [row[j] for row in cells], count) for j, side in enumerate(sides)]
    note = (
        "Columns are the decided class. Within the 95% intervals, as many as "
        f"{counts['most_missed']:,} could be missed, and {counts['most_false_alarms']:,} be false "
        "alarms."
    )
    if counts["undecided"]:
        note += f" Another {counts['undecided']:,} would get no class."
    yield table(f"Of {counts['people']:,} rows at this prevalence", columns, note)


def _estimate(found: Record, key: str, form: Format, gap: str = " ") -> str:
    limits = found["intervals"].get(key, [None])
    return form(found[key]) + ("" if None in limits else f"{gap}[{span(limits, form)}]")


def _threshold(posterior: float) -> str:
    """Rounded down, and with digits enough to tell it from 1, so that it can be used as printed."""
    if posterior < 1e-4:
        return number(0.99 * posterior)
    places = 3 - math.floor(math.log10(min(posterior, 1 - posterior)))
    return fixed(math.floor(posterior * 10**places) / 10**places, places)


def _cutoffs(curves: dict[str, Roc]) -> Table:
    points = []
    for name, curve in curves.items():
        aims = {"Youden's index": curve["youden"]}
        if len(curves) == 2:
            aims |= {f"Sensitivity {float(s):.0%}": at for s, at in curve["at_sensitivity"].items()}
        points += [point | {"class": name, "aim": aim} for aim, point in aims.items()]
    columns = picked(
        points,
        ("Class", "class", None),
        ("Aim", "aim", None),
        ("Posterior from", "threshold", _threshold),
        ("Sensitivity", "sensitivity", percent),
        ("Specificity", "specificity", percent),
    )
    note = "Each was chosen on the rows that judge it, so its rates are a little high."
    return table("Cut-offs", columns, note)
