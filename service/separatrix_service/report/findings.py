"""What a study shows, in plain words. The report and the workbench both print these."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from separatrix.results import Analysis, Card, Judgement, Metrics, Validation
from separatrix_service.report.assumption_tables import verdicts
from separatrix_service.report.blocks import Record, is_absent
from separatrix_service.report.features import leading
from separatrix_service.report.formats import (
    apa_p,
    count,
    counted,
    fixed,
    joined,
    members,
    method,
    named,
    percent,
    scheme,
    span,
)
from separatrix_service.report.outcomes import class_of_interest, expected_counts, has_priors


class Finding(NamedTuple):
    headline: str
    text: str


def findings(card: Card, analysis: Analysis) -> list[Finding]:
    held = analysis["validation"]
    if is_absent(held):
        validated = [Finding("Its accuracy is unknown.", held["error"])]
    else:
        validated = [*performance(held, analysis["decision"], "held-out rows", _how(held))]
    return [
        _model(card, analysis),
        *validated,
        *_choice(card, analysis),
        _separation(card, analysis),
        _checks(card, analysis),
    ]


def rule_of(judged: Judgement[Any]) -> str:
    held = judged["validation"]
    return rule(judged["priors"] if is_absent(held) else held["prevalence"], judged["decision"])


def rule(prevalence: dict[str, float], decision: Record) -> str:
    """The prevalence and the decision rule, which every figure beside this sentence shares."""
    source = "the prevalence given" if has_priors(decision) else "the class shares of the rows"
    choice = "Each row gets its likeliest class"
    if "costs" in decision:
        choice = "Each row gets the class of least expected cost"
    for name, posterior in decision.get("threshold", {}).items():
        choice = f"A row is decided as {named(name)} when its posterior reaches {posterior:g}"
    if "min_posterior" in decision:
        choice += f", and no class if the posterior of that is below {decision['min_posterior']:g}"
    return f"Figures are at {source}: {shares(prevalence)}. {choice}."


def shares(by_class: dict[str, float]) -> str:
    if len(by_class) > 2 and len({round(share, 9) for share in by_class.values()}) == 1:
        return "all classes equally common"
    return joined([f"{named(name)} {percent(share)}" for name, share in by_class.items()])


def performance(metrics: Metrics, decision: Record, rows: str, how: str) -> Iterator[Finding]:
    """How the model fared on the `rows` that were judged, and `how` they were."""
    if (accuracy := metrics["accuracy"]) is None:
        yield Finding(f"It abstained on all {rows},", "so its accuracy is unknown.")
        return
    headline = f"It classified {percent(accuracy)} of {rows} correctly"
    if has_priors(decision):
        headline = f"At this prevalence it would classify {percent(accuracy)} of rows correctly"
    limits, commonest = metrics["intervals"]["accuracy"], max(metrics["prevalence"].values())
    text = f"(95% interval {span(limits)}; {how}). "
    text += f"Always choosing the commonest class would score {percent(commonest)}"
    is_shown = (limits[0] or 0) > commonest
    text += "." if is_shown else ", so accuracy alone does not show that the model helps."
    if metrics["abstained"]:
        text += f" That leaves out the {percent(1 - metrics['coverage'])} on which it abstained."
    if None not in (limits := metrics["intervals"].get("auc", [None])):
        text += f" Its AUC is {fixed(metrics['auc'])} ({span(limits, fixed)})"
        text += "." if limits[0] > 0.5 else ", where guessing gives 0.5."
    yield Finding(headline, text)
    yield from _one_class(metrics, class_of_interest(metrics, decision))


def _one_class(metrics: Metrics, label: str) -> Iterator[Finding]:
    if (counts := expected_counts(metrics).get(label)) is None:
        return
    rates, name = metrics["per_class"][label], named(label)
    text = f"({span(rates['intervals']['sensitivity'])}). "
    if rates["ppv"] is None:
        text += "No row was decided as that class. "
    else:
        text += (
            f"When it says {name}, it is right {percent(rates['ppv'])} of the time "
            f"({span(rates['intervals']['ppv'])}). "
        )
    text += (
        f"Of {counts['people']:,} rows, {counts['members']:,} would be {name}: it would find "
        f"{counts['found']:,}, miss {counts['missed']:,} (possibly {counts['most_missed']:,}), "
        "and raise "
        f"{counted(counts['false_alarms'], 'false alarm')} "
        f"(possibly {counts['most_false_alarms']:,})."
    )
    yield Finding(f"It finds {percent(rates['sensitivity'])} of the class {name}", text)


def _how(held: Validation) -> str:
    groups = held.get("groups")
    return scheme(held) + (f", with each of {groups:,} groups kept whole" if groups else "")


def _model(card: Card, analysis: Analysis) -> Finding:
    classes, features = analysis["classes"], counted(len(card["features"]), "feature")
    if "selected" in card:
        features += f", of which selection kept {len(card['selected']):,}"
        features += f" ({joined([*map(named, card['selected'])])})"
    rows = f"{count(analysis['n'])} rows"
    if card["options"].get("weight_kind") == "relative":
        rows = f"weighted rows that count as {analysis['n']:,.0f}"
    text = (
        f"The model sorts rows into {len(classes):,} classes ({joined([*map(named, classes)])}) "
        f"by {features}. It is a {method(card['method'])}, trained on {rows}."
    )
    if card.get("holds_rows"):
        text += " It holds training rows, so guard an export of it as you would the data."
    return Finding("", text)


def _choice(card: Card, analysis: Analysis) -> Iterator[Finding]:
    """What `auto` took instead of plain LDA, and what that gained."""
    held, gained = analysis["validation"], ""
    if not is_absent(held) and (gain := held.get("gain_over_lda")) is not None:
        rival = "the best shrunk LDA" if held["baselines"]["lda"]["shrinkage"] else "plain LDA"
        verdict = f"{gain:.0%} lower than" if gain >= 0.005 else "no lower than"
        where = " At the class shares of training, its" if analysis["decision"] else " Its"
        gained = (
            f"{where} held-out log loss, which measures how wrong its probabilities were, was "
            f"{verdict} that of {rival}."
        )
    if card["method"] == "pool":
        headline = f"It weighs the evidence of {counted(len(card['members']), 'discriminant')}:"
        kernels = " A kernel asks which training rows a new one resembles." * card["holds_rows"]
        yield Finding(headline, f"{members(card)}.{kernels}{gained}")
    elif gained:
        yield Finding("", f"It is tuned and calibrated so as not to be too sure.{gained}")


def _separation(card: Card, analysis: Analysis) -> Finding:
    axes, headline, text = analysis["canonical"], "", ""
    if is_absent(axes):
        return Finding("", axes["error"])
    if not is_absent(tests := analysis["manova"]) and (p := tests["wilks"]["p"]) is not None:
        headline, text = "The class means do not differ detectably", ""
        if "selected" in card or card["method"] == "pls":
            headline = "The test of the class means cannot be taken at face value,"
            text = "as these rows also chose the features "
        elif p < 0.05:
            headline, text = "The class means differ", "by more than chance explains "
        text += f"(p {apa_p(p)}). "
    if len(axes["axes"]) == 1:
        text += "One axis, LD1, holds all the separation between the means."
    else:
        text += (
            f"The first of {len(axes['axes']):,} axes, LD1, holds "
            f"{percent(axes['proportion_of_trace'][0])} of the separation between the means."
        )
    if strongest := [named(feature) for feature, _ in leading(analysis)]:
        text += f" It follows {joined(strongest)} most closely."
    return Finding(headline, text)


def _checks(card: Card, analysis: Analysis) -> Finding:
    every = verdicts(card, analysis)
    tested = [verdict for verdict in every if verdict.outcome != "untested"]
    failed = [verdict.check for verdict in tested if verdict.outcome == "not met"]
    checks = f"{counted(len(tested), 'check')} of its assumptions"
    if failed:
        text = joined([check[0].lower() + check[1:] for check in failed])
        if card["method"] == "pool":
            text += ". That bears on the p-values and axes, which are plain LDA's, not on the pool"
            return Finding(f"{len(failed)} of {len(tested)} classical checks failed:", f"{text}.")
        text += ". Read p-values, coefficients and posteriors with care"
        if "error" not in analysis["validation"]:
            text += "; held-out accuracy rests on none of these"
        return Finding(f"{len(failed)} of {checks} failed:", f"{text}.")
    if not tested:
        return Finding("", "The classical checks of assumptions do not apply to this model.")
    untested = f"; {len(every) - len(tested)} more could not be made" * (tested != every)
    return Finding("", f"{checks} found nothing against it{untested}.")
