"""What goes into a report, and in which order."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from separatrix_service.report import assumption_tables, curves, maps, model_tables
from separatrix_service.report import study_tables as study
from separatrix_service.report import validation_tables as validation
from separatrix_service.report.blocks import ROWS, Absent, Block, ranked
from separatrix_service.report.formats import NAME_LENGTH, Part

LEADING_FEATURES = 3
SALIENT_LOADING = 0.3


def contents(card: Part, analysis: Part) -> dict[str, Any]:
    sections = {
        "separation": chain(
            maps.canonical_map(analysis),
            maps.biplot(analysis),
            maps.principal_components(analysis),
            maps.quantiles(analysis),
        ),
        "validation": chain(
            validation.confusion(analysis),
            curves.roc(analysis),
            curves.calibration(analysis),
            curves.predictive_values(analysis),
            validation.performance(analysis),
            validation.mistakes(analysis),
            model_tables.alternatives(card),
        ),
        "description": chain(
            model_tables.classes(card, analysis),
            study.means(analysis),
            study.classification_functions(analysis),
            study.two_class(analysis),
        ),
        "canonical": chain(study.canonical(analysis), study.bootstrap(analysis)),
        "tests": chain(
            study.manova(analysis), study.univariate(analysis), study.stepwise(analysis)
        ),
        "assumptions": assumption_tables.evidence(analysis),
        "details": chain(study.matrices(analysis), model_tables.options(card)),
    }
    names = chain(card["classes"], card["features"])
    return {
        "sections": {name: _arranged(blocks) for name, blocks in sections.items()},
        "verdicts": assumption_tables.verdicts(card, analysis),
        "leading": _leading_features(analysis),
        "long_names": [name for name in names if len(name) > NAME_LENGTH][:ROWS],
    }


def _arranged(blocks: Iterable[Block]) -> list[Block]:
    """Absent parts go last, and those that share a reason give it once."""
    present: list[Block] = []
    titles: dict[str, list[str]] = {}
    for block in blocks:
        if isinstance(block, Absent):
            titles.setdefault(block.reason, []).append(block.title)
        else:
            present.append(block)
    return present + [Absent("; ".join(each), reason) for reason, each in titles.items()]


def _leading_features(analysis: Part) -> list[tuple[str, float]]:
    """The one with the largest loading on the first axis, and the next few if they matter."""
    loadings = [row[0] or 0 for row in analysis["canonical"].get("structure", ())]
    largest = ranked([abs(loading) for loading in loadings])[:LEADING_FEATURES]
    salient = [j for j in largest if abs(loadings[j]) >= SALIENT_LOADING] or largest[:1]
    return [(analysis["features"][j], loadings[j]) for j in salient if loadings[j]]
