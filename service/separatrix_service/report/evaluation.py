"""The report of external validation: how a version fared on labelled rows that it never saw."""

from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any

from separatrix.results import Card, Evaluation
from separatrix_service.report import curves, model_tables
from separatrix_service.report import validation_tables as validation
from separatrix_service.report.blocks import Blocks, Column, Record, arranged, table
from separatrix_service.report.findings import Finding, performance, rule, shares
from separatrix_service.report.formats import Format, counted, fixed, named, percent, span
from separatrix_service.report.page import render

CALIBRATION = {"calibration_slope": ("Slope", 1), "calibration_intercept": ("Intercept", 0)}
"""Each figure's heading, and its value where posteriors are honest."""


def render_evaluation(card: Card, evaluation: Record, decision: Record) -> str:
    """`decision` holds the options that were in force."""
    classes = evaluation["classes"]
    study: Record = {"classes": classes, "decision": decision, "validation": evaluation}
    sections = {
        "Calibration and usefulness": chain(
            curves.calibration(study),
            curves.decision_curve(evaluation),
            _calibration_table(evaluation),
            _comparison_table(evaluation),
        ),
        "Discrimination": chain(
            validation.confusion(study),
            validation.people(study),
            validation.mistakes(study),
            model_tables.costs(decision),
            curves.roc(study),
            validation.performance(study),
        ),
    }
    stated = rule(evaluation["prevalence"], decision)
    if "priors" not in decision:
        stated += f" Posteriors assume the shares of training: {shares(card['priors'] or {})}."
    parts = {
        "rule": stated,
        "findings": findings(study["validation"], decision),
        "warnings": evaluation["warnings"],
        "caveats": [],
        "sections": {title: arranged(blocks) for title, blocks in sections.items()},
    }
    return render("evaluation.html", card=card, **parts)


def findings(evaluation: Evaluation, decision: Record) -> list[Finding]:
    rows = counted(evaluation["rows"], "row")
    return [
        *performance(evaluation, decision, "these rows", rows),
        *_calibration(evaluation),
        *_usefulness(evaluation),
        *_comparison(evaluation),
    ]


def _calibration(evaluation: Record) -> Iterator[Finding]:
    slope, intercept = (evaluation["intervals"].get(key) or [None] for key in CALIBRATION)
    if None in (*slope, *intercept):
        return
    name, faults = named(evaluation["classes"][1]), []
    if not slope[0] <= 1 <= slope[1]:
        faults.append("too extreme" if slope[1] < 1 else "too cautious")
    if not intercept[0] <= 0 <= intercept[1]:
        faults.append(f"too {'high' if intercept[1] < 0 else 'low'} for {name}")
    text = (
        f"The calibration slope is {fixed(evaluation['calibration_slope'], 2)} "
        f"({span(slope, _short)}; ideally 1) and the intercept "
        f"{fixed(evaluation['calibration_intercept'], 2)} ({span(intercept, _short)}; ideally 0)."
    )
    if not intercept[0] <= 0 <= intercept[1]:
        text += " Check that the priors are this population's prevalence."
    verdict = f"are {' and '.join(faults)}" if faults else "show no detectable miscalibration"
    yield Finding(f"Its posteriors {verdict}.", text)


def _usefulness(evaluation: Record) -> Iterator[Finding]:
    if not (curve := evaluation.get("net_benefit")):
        return
    points = zip(curve["threshold"], curve["model"], curve["all"], strict=True)
    runs = groupby(points, key=lambda point: point[1] > max(point[2], 0))
    helpful = max(([cut for cut, _, _ in run] for helps, run in runs if helps), key=len, default=[])
    if helpful:
        text = f"at thresholds of {span([helpful[0], helpful[-1]])} for {named(curve['class'])}."
        yield Finding("Acting on it does more good than acting on everyone or on no one,", text)
    else:
        yield Finding("At no threshold does it beat", "acting on everyone or on no one.")


def _comparison(evaluation: Record) -> Iterator[Finding]:
    if not (found := evaluation.get("comparison")):
        return
    loss, other = found["log_loss"], named(found["against"])
    low, high = (limit or 0 for limit in loss["interval"])
    verdict = "better than" if high < 0 else "worse than" if low > 0 else "not detectably unlike"
    text = (
        f"Its log loss differs by {fixed(loss['difference'])} ({span(loss['interval'], fixed)}; "
        f"lower is better). The two decide {percent(found['agreement'])} of rows alike."
    )
    yield Finding(f"It is {verdict} {other} on these rows.", text)


def _calibration_table(evaluation: Record) -> Blocks:
    if "calibration_slope" not in evaluation:
        return
    limits = [evaluation["intervals"].get(key) or [None] for key in CALIBRATION]
    columns = [
        Column("Figure", [heading for heading, _ in CALIBRATION.values()]),
        Column("Value", [evaluation[key] for key in CALIBRATION], fixed),
        Column("95% interval", [span(each, fixed) for each in limits], str),
        Column("Ideal", [ideal for _, ideal in CALIBRATION.values()], str),
    ]
    note = (
        "From logistic regression of the true class on the posterior's log odds. A slope under 1 "
        "means that posteriors are too extreme. An intercept under 0 means that they are too high."
    )
    yield table("Calibration slope and intercept", columns, note)


def _comparison_table(evaluation: Record) -> Blocks:
    if not (found := evaluation.get("comparison")):
        return
    measures: dict[str, tuple[Any, Format]] = {
        "Log loss": (found["log_loss"], fixed),
        "Accuracy": (found["accuracy"], lambda share: fixed(share and 100 * share, 1)),
    }
    columns = [
        Column("Measure", ["Log loss", "Accuracy, in points"]),
        Column("Difference", [form(at["difference"]) for at, form in measures.values()], str),
        Column("95% interval", [span(at["interval"], form) for at, form in measures.values()], str),
    ]
    note = "This version minus the other, paired by row."
    yield table(f"Against {found['against']}", columns, note)


def _short(value: float) -> str:
    return fixed(value, 2)
