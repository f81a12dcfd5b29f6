"""Routes that list, describe, export, promote and delete versions."""

from asyncio import to_thread
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from separatrix import SeparatrixError
from separatrix_service.http import documentation
from separatrix_service.http.bodies import receive_body
from separatrix_service.http.dependencies import (
    Name,
    Ref,
    SettingsDep,
    StoreDep,
    VersionDep,
    json_response,
)
from separatrix_service.http.problems import problems
from separatrix_service.http.shapes import ModelCard, ModelList, VersionList
from separatrix_service.store import Page, check_name
from separatrix_service.tables import decode_json

BRIEF = ("name", "version", "active", "created", "method", "error", "updated_from")
HEADLINES = ("method", "accuracy", "kappa", "auc", "log_loss")

router = APIRouter(tags=["Models"], responses=problems(404, 409, 422))
Offset = Annotated[int, Query(ge=0, description="Entries to skip.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="Entries to list.")]


@router.get("/", response_class=HTMLResponse)
def index(store: StoreDep, offset: Offset = 0, limit: Limit = 100) -> str:
    """A page that lists the models and links to their reports."""
    from separatrix_service.report import render_index

    page = store.models(offset, limit)
    return render_index(page.items, page.total, offset, limit)


@router.get("/v1/models", response_model=ModelList)
def list_models(store: StoreDep, offset: Offset = 0, limit: Limit = 100) -> Response:
    """The models by name, each with a summary of its active version."""
    return _listing("models", store.models(offset, limit), offset, limit)


@router.get("/v1/models/{ref}", response_model=ModelCard)
def read_card(ref: Ref, store: StoreDep) -> Response:
    """The model card: what was fitted, how well it validated, and what to know about it."""
    return json_response(store.card(ref))


@router.get("/v1/models/{name}/versions", response_model=VersionList)
def list_versions(name: Name, store: StoreDep, offset: Offset = 0, limit: Limit = 100) -> Response:
    """A model's history, oldest first."""
    return _listing("versions", store.versions(name, offset, limit), offset, limit)


@router.put(
    "/v1/models/{name}/active",
    response_model=ModelCard,
    responses=problems(400, 413, 507),
    openapi_extra=documentation.ACTIVATE,
)
async def activate(
    name: Name, request: Request, store: StoreDep, settings: SettingsDep
) -> Response:
    """Promote or roll back. Once this answers, every worker serves that version."""
    body: Any = await receive_body(request.receive)
    match decode_json(body, settings):
        case {"version": int(number), **rest} if (
            not rest and number is not True and 0 < number < 10**9
        ):
            await to_thread(store.activate, check_name(name), number)
            return json_response(await to_thread(store.card, f"{name}@{number}"))
    raise SeparatrixError("invalid_version", 'Send the version to activate, as {"version": 2}.')


@router.delete("/v1/models/{ref}", status_code=204, responses=problems(507))
def delete(ref: Ref, store: StoreDep) -> None:
    """Delete a whole model, or one inactive version. No version number is used again."""
    store.delete(ref)


@router.get("/v1/models/{ref}/export", response_model=dict[str, Any])
def export(version: VersionDep) -> Response:
    """The model as portable JSON, which `import` turns back into the same model."""
    return json_response(version.export())


def _listing(key: str, page: Page, offset: int, limit: int) -> Response:
    entries = []
    for card in page.items:
        entry = {name: card[name] for name in BRIEF if name in card}
        if validation := card.get("validation"):
            entry["validation"] = {name: validation[name] for name in HEADLINES}
        entries.append(entry)
    following = offset + limit if offset + limit < page.total else None
    return json_response({key: entries, "total": page.total, "next_offset": following})
