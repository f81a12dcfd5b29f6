"""Routes that put questions to a version."""

import json
from dataclasses import dataclass

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from separatrix_service import estimate, scoring
from separatrix_service.estimate import Cost
from separatrix_service.http import documentation
from separatrix_service.http.access import Right
from separatrix_service.http.bodies import receive_upload, upload_cost
from separatrix_service.http.dependencies import (
    Given,
    Ref,
    SettingsDep,
    StoreDep,
    UploadDep,
    VersionDep,
)
from separatrix_service.http.replies import Reply, json_response, preferred
from separatrix_service.http.routes import Routes
from separatrix_service.http.shapes import Analysis, Answer, Prevalence
from separatrix_service.limits import Limits
from separatrix_service.options import (
    ANALYSIS,
    PREDICT,
    PREVALENCE,
    NoOptions,
    Options,
    ScoreOptions,
)
from separatrix_service.scoring import Scored
from separatrix_service.tables import Format, Table, write_table
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version

REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
TABLE_FORMATS = (Format.CSV, Format.TSV, Format.ARROW, Format.ARROW_FILE, Format.PARQUET)
_JSON = Format.JSON
_JSON_TYPE = (b"content-type", b"application/json")

routes = Routes("Scoring", refusals=(404, 409, 413, 503))


@routes.declare(
    "POST /v1/models/{ref}/predict",
    Right.PREDICT,
    PREDICT,
    body=documentation.PREDICT,
    answer=Answer,
    media=TABLE_FORMATS,
    refusals=[406],
    direct=True,
)
async def predict(request: Request, ref: Ref) -> Reply:
    """Score rows, under the stored decision options or those of this request."""
    scope = request.scope
    scorer, headers = scope["app"].state.scorer, dict(scope["headers"])
    format = preferred(headers.get(b"accept", b"").decode("latin-1"), _JSON, *TABLE_FORMATS)
    upload = await receive_upload(scope, request.receive, headers, scorer.limits)
    return await scorer.reply(scope, ref, Prediction(upload, format))


@dataclass(slots=True)
class Prediction:
    upload: Upload
    format: Format

    @property
    def cost(self) -> Cost:
        cost = upload_cost(self.upload)
        return cost if self.format is _JSON else cost.plus(estimate.ANY_FILE)

    def read(self, version: Version, limits: Limits) -> tuple[Options[ScoreOptions], Table]:
        return self.upload.read(PREDICT, limits, version.scoring_hints)

    def write(self, scored: Scored) -> Reply:
        if (format := self.format) is _JSON:
            return Reply(scored.to_json(), [_JSON_TYPE])
        headers = {
            "content-type": f"{format}; charset=utf-8" if format.startswith("text/") else format,
            "separatrix-model": scored.version.name,
            "separatrix-version": str(scored.version.number),
        }
        if warnings := scored.answer.warnings:
            # ASCII JSON, so that no name can break the header; short, as proxies limit its size.
            told = [{"code": code, "message": message[:150]} for code, message in warnings]
            headers["separatrix-warnings"] = json.dumps(told)
        return Reply.of(write_table(scored.to_columns(), format), headers)


@routes.declare(
    "POST /v1/models/{ref}/prevalence",
    Right.PREDICT,
    PREVALENCE,
    body=documentation.PREVALENCE,
    answer=Prevalence,
)
def prevalence(version: VersionDep, upload: UploadDep, settings: SettingsDep) -> Response:
    """The class shares of unlabelled rows, by maximum likelihood, with 95% intervals."""
    return json_response(scoring.prevalence(version, upload, settings))


@routes.declare("GET /v1/models/{ref}/analysis", Right.FULL, ANALYSIS, answer=Analysis)
def analysis(version: VersionDep, given: Given[NoOptions]) -> Response:
    """The statistical study. A part that cannot be computed has `error`, and spares the rest."""
    return json_response(scoring.analysis(version, given.core))


@routes.declare("GET /v1/models/{ref}/report", Right.FULL, ANALYSIS, media=["text/html"])
def report(version: VersionDep, given: Given[NoOptions], store: StoreDep) -> Response:
    """The study as one self-contained page."""
    page = scoring.report(version, store.card(f"{version.name}@{version.number}"), given.core)
    return HTMLResponse(page, headers={"content-security-policy": REPORT_POLICY})
