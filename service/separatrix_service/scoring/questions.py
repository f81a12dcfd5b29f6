"""Questions whose answer is a summary rather than a row for each row."""

from typing import Any, cast

from separatrix import Model, plain
from separatrix_service.limits import Limits
from separatrix_service.options import PREVALENCE
from separatrix_service.scoring.costs import claim_scoring
from separatrix_service.scoring.rows import bad_rows_notice, encoded
from separatrix_service.store import Card
from separatrix_service.tables import ColumnHints
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version
lazy from separatrix.analysis import analyse
lazy from separatrix_service.report import render_report


def prevalence(version: Version, upload: Upload, limits: Limits) -> dict[str, Any]:
    model = version.gaussian("a prevalence")
    options, table = upload.read(
        PREVALENCE, limits, lambda _: ColumnHints.of(schema=version.schema)
    )
    claim_scoring(version, table, {"priors": "estimate", "outputs": None}, limits)
    x, errors = encoded(version, table, options.own, limits)
    estimate = model.prevalence(x, row_numbers=table.row_numbers)
    found = {
        "rows": estimate.rows,
        "prevalence": dict(zip(model.classes, estimate.shares, strict=True)),
        "interval": dict(zip(model.classes, estimate.interval, strict=True)),
        "shifted": estimate.shifted,
        "warnings": estimate.warnings + ([bad_rows_notice(errors)] if errors else []),
    }
    return _stamp(version) | plain(found)


def analysis(version: Version, decision: dict[str, Any]) -> dict[str, Any]:
    return _stamp(version) | analyse(version.gaussian("an analysis"), **decision)


def report(version: Version, card: Card, decision: dict[str, Any]) -> str:
    has_study = isinstance(version.model, Model) or decision
    study = analyse(version.gaussian("an analysis"), **decision) if has_study else None
    return render_report(cast(Any, card), study)


def _stamp(version: Version) -> dict[str, Any]:
    return {"model": version.name, "version": version.number}
