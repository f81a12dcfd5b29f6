"""Routes that put questions to a version."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from separatrix_service import scoring
from separatrix_service.http import documentation
from separatrix_service.http.bodies import query_of
from separatrix_service.http.dependencies import (
    Ref,
    SettingsDep,
    StoreDep,
    UploadDep,
    VersionDep,
    json_response,
)
from separatrix_service.http.problems import problems
from separatrix_service.http.shapes import Answer, Evaluation, Prevalence
from separatrix_service.options import ANALYSIS

REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"

router = APIRouter(prefix="/v1/models/{ref}", tags=["Scoring"], responses=problems(404, 409, 422))
_POSTED = problems(400, 413, 415)


@router.post(
    "/predict",
    response_model=Answer,
    responses=documentation.TABLE_ANSWERS | _POSTED,
    openapi_extra=documentation.PREDICT,
)
async def predict(ref: Ref, request: Request) -> Response:
    """Score rows, under the stored decision options or those of this request."""
    body, headers = await request.app.state.predictor.reply(ref, request.scope, request.receive)
    return Response(body, headers={name.decode(): value.decode() for name, value in headers})


@router.post(
    "/evaluate", response_model=Evaluation, responses=_POSTED, openapi_extra=documentation.EVALUATE
)
def evaluate(version: VersionDep, upload: UploadDep, settings: SettingsDep) -> Response:
    """Metrics on labelled rows. Given `priors`, rates are weighted to that prevalence."""
    return json_response(scoring.evaluation(version, upload, settings))


@router.post(
    "/prevalence",
    response_model=Prevalence,
    responses=_POSTED,
    openapi_extra=documentation.PREVALENCE,
)
def prevalence(version: VersionDep, upload: UploadDep, settings: SettingsDep) -> Response:
    """The class shares of unlabelled rows, by maximum likelihood, with 95% intervals."""
    return json_response(scoring.prevalence(version, upload, settings))


@router.get("/analysis", response_model=dict[str, Any], openapi_extra=documentation.ANALYSIS)
def analysis(version: VersionDep, request: Request) -> Response:
    """The statistical study. A part that cannot be computed has `error`, and spares the rest."""
    return json_response(scoring.analysis(version, ANALYSIS.parse(query_of(request.scope)).core))


@router.get(
    "/report",
    response_class=HTMLResponse,
    responses=problems(413, 503),
    openapi_extra=documentation.ANALYSIS,
)
async def report(ref: Ref, request: Request, store: StoreDep) -> Response:
    """The study as one self-contained page."""
    decision, pinned = ANALYSIS.parse(query_of(request.scope)).core, str(store.resolve(ref))
    page = await request.app.state.runner.run_brief(scoring.report, store.root, pinned, decision)
    return HTMLResponse(page, headers={"content-security-policy": REPORT_POLICY})
