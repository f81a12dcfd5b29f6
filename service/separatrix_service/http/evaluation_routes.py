"""The route that judges a version by labelled rows that it never saw."""

from typing import Annotated, Any

from fastapi import Header, Response
from fastapi.responses import HTMLResponse

from separatrix import evidence
from separatrix_service.http import documentation
from separatrix_service.http.access import Right
from separatrix_service.http.dependencies import SettingsDep, StoreDep, UploadDep, VersionDep
from separatrix_service.http.replies import JSON, json_response, preferred
from separatrix_service.http.routes import Routes
from separatrix_service.http.scoring_routes import REPORT_POLICY
from separatrix_service.scoring.evaluation import EVALUATE, evaluation
lazy from separatrix_service.report import render_evaluation

routes = Routes("Evidence", refusals=(404, 406, 409))
_HTML = "text/html"


class Evaluation(evidence.ExternalValidation):
    model: str
    version: int
    classes: list[str]


@routes.declare(
    "POST /v1/models/{ref}/evaluate",
    Right.FULL,
    EVALUATE,
    body=documentation.EVALUATE,
    answer=Evaluation,
    media=[_HTML],
    refusals=[503],
)
def evaluate(
    version: VersionDep,
    upload: UploadDep,
    settings: SettingsDep,
    store: StoreDep,
    accept: Annotated[str | None, Header(include_in_schema=False)] = None,
) -> Response:
    """Metrics on labelled rows. Given `priors`, rates are weighted to that prevalence."""
    form = preferred(accept, JSON, _HTML)
    found = evaluation(version, [upload], settings, store)
    if form == JSON:
        return json_response(found.answer)
    card: Any = store.card(version.ref)
    page = render_evaluation(card, *found)
    return HTMLResponse(page, headers={"content-security-policy": REPORT_POLICY})
