"""Parts of the report as data, for pages and programs that set them out in their own way."""

from typing import Any, TypedDict, cast

from fastapi import Response

from separatrix import Model, SeparatrixError
from separatrix.results import Card, ClassRates, Message
from separatrix_service.http.access import Right
from separatrix_service.http.dependencies import Given, VersionDep
from separatrix_service.http.replies import json_response
from separatrix_service.http.routes import Routes
from separatrix_service.options import ANALYSIS, NoOptions
from separatrix_service.tables import Format, write_table
lazy from separatrix.analysis import analyse, validation_under
lazy from separatrix_service.report import features, findings, outcomes
lazy from separatrix_service.report.blocks import is_absent

routes = Routes("Evidence", refusals=(404, 409))


class Sentence(TypedDict):
    headline: str
    text: str


class Findings(TypedDict):
    """In `rule` and `findings`, a user's name stands between U+2068 and U+2069."""

    rule: str
    findings: list[Sentence]
    warnings: list[Message]
    caveats: list[str]


class Outcomes(TypedDict):
    rule: str
    decision: dict[str, Any]
    priors: dict[str, float]
    prevalence: dict[str, float]
    class_of_interest: str
    per_class: dict[str, ClassRates]
    counts: dict[str, outcomes.Counts]


class Ranges(TypedDict):
    ranges: dict[str, list[float]]


@routes.declare("GET /v1/models/{ref}/findings", Right.FULL, ANALYSIS, answer=Findings)
def read_findings(version: VersionDep, given: Given[NoOptions]) -> Response:
    """The report's opening, in plain words, under any decision options."""
    card, study = cast(Card, version.card()), analyse(version.gaussian("findings"), **given.core)
    found = findings.findings(card, study)
    return json_response(
        Findings(
            rule=findings.rule_of(study),
            findings=[Sentence(headline=headline, text=text) for headline, text in found],
            warnings=card["warnings"],
            caveats=study["caveats"],
        )
    )


@routes.declare("GET /v1/models/{ref}/outcomes", Right.FULL, ANALYSIS, answer=Outcomes)
def read_outcomes(version: VersionDep, given: Given[NoOptions]) -> Response:
    """Each class's held-out rates, and counts of 1,000 people, under any decision options."""
    study = validation_under(version.gaussian("outcomes"), **given.core)
    if is_absent(held := study["validation"]):
        raise SeparatrixError("not_validated", held["error"])
    return json_response(
        Outcomes(
            rule=findings.rule_of(study),
            decision=study["decision"],
            priors=study["priors"],
            prevalence=held["prevalence"],
            class_of_interest=outcomes.class_of_interest(held, study["decision"]),
            per_class=held["per_class"],
            counts=outcomes.expected_counts(held),
        )
    )


@routes.declare("GET /v1/models/{ref}/ranges", Right.FULL, answer=Ranges)
def read_ranges(version: VersionDep) -> Response:
    """The least and greatest value of each numeric feature in training, if they were stored."""
    model, ranges = version.gaussian("ranges"), {}
    if extent := model.extent:
        limits = zip(model.features, extent.least.tolist(), extent.greatest.tolist(), strict=True)
        numeric = {*version.schema.features} - version.unused
        ranges = {name: ends for name, *ends in limits if name in numeric}
    return json_response(Ranges(ranges=ranges))


@routes.declare("GET /v1/models/{ref}/coefficients", Right.FULL, ANALYSIS, media=[Format.CSV])
def read_coefficients(version: VersionDep, given: Given[NoOptions]) -> Response:
    """Every feature's classification functions and canonical coefficients, as CSV."""
    has_study = isinstance(version.model, Model) or given.core
    study = analyse(version.gaussian("decision options"), **given.core) if has_study else None
    if not (columns := features.coefficients(cast(Card, version.card()), study)):
        raise SeparatrixError(
            "no_coefficients", "This model has no coefficients by feature. Train with method=lda."
        )
    saved = {"content-disposition": f'attachment; filename="{version.name}-coefficients.csv"'}
    return Response(write_table(columns, Format.CSV), 200, saved, Format.CSV)
