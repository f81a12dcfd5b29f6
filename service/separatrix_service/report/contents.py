"""What goes into a report, and in which order."""

from itertools import chain

from separatrix.results import Analysis
from separatrix_service.report import (
    assumption_tables,
    curves,
    features,
    findings,
    maps,
    model_tables,
)
from separatrix_service.report import study_tables as study
from separatrix_service.report import validation_tables as validation
from separatrix_service.report.blocks import ROWS, StoredCard, arranged
from separatrix_service.report.formats import NAME_LENGTH
from separatrix_service.report.outcomes import has_priors
from separatrix_service.report.page import render


def render_report(card: StoredCard, analysis: Analysis | None) -> str:
    """One self-contained page. A published score has no analysis."""
    if analysis is None:
        tables = [*model_tables.published(card), *features.download(card, None)]
        return render("published.html", card=card, tables=tables)
    sections = {
        "separation": chain(
            maps.canonical_map(analysis),
            maps.biplot(analysis),
            maps.principal_components(analysis),
            maps.quantiles(analysis),
        ),
        "validation": chain(
            validation.confusion(analysis),
            validation.people(analysis),
            curves.roc(analysis),
            curves.calibration(analysis),
            curves.predictive_values(analysis),
            model_tables.baselines(analysis),
            validation.performance(analysis),
            validation.mistakes(analysis),
        ),
        "description": chain(
            model_tables.classes(card, analysis),
            model_tables.members(card),
            model_tables.costs(analysis["decision"]),
            study.means(analysis),
            study.classification_functions(analysis),
            study.two_class(analysis),
            features.download(card, analysis),
        ),
        "canonical": chain(study.canonical(analysis), study.bootstrap(analysis)),
        "tests": chain(
            study.manova(analysis), study.univariate(analysis), study.stepwise(analysis)
        ),
        "assumptions": assumption_tables.evidence(analysis),
        "details": chain(
            study.matrices(analysis), model_tables.tuning(card), model_tables.options(card)
        ),
    }
    names = chain(card["classes"], card["features"])
    parts = {
        "sections": {name: arranged(blocks) for name, blocks in sections.items()},
        "verdicts": assumption_tables.verdicts(card, analysis),
        "rule": findings.rule_of(analysis),
        "has_priors": has_priors(analysis["decision"]),
        "findings": findings.findings(card, analysis),
        "leading": features.leading(analysis),
        "long_names": [name for name in names if len(name) > NAME_LENGTH][:ROWS],
    }
    return render("report.html", card=card, analysis=analysis, **parts)
