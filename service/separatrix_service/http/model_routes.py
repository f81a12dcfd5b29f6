"""Routes that list, describe, export, promote and delete versions."""

from asyncio import to_thread
from typing import Any, TypedDict

import msgspec
from fastapi import Request, Response
from pydantic import BaseModel, Field

from separatrix import SeparatrixError
from separatrix_service.http import documentation
from separatrix_service.http.access import Right
from separatrix_service.http.bodies import receive_body
from separatrix_service.http.dependencies import (
    Caller,
    Given,
    Name,
    Ref,
    SettingsDep,
    StoreDep,
    VersionDep,
)
from separatrix_service.http.replies import json_response
from separatrix_service.http.routes import Routes
from separatrix_service.http.shapes import ModelCard, ModelList, VersionList
from separatrix_service.options import PAGING, OptionSet, Paging
from separatrix_service.store import Action, Page, Store, check_name
from separatrix_service.tables import decode_json
from separatrix_service.versions import brief


class Event(TypedDict):
    time: str
    action: Action
    version: int | None
    by: str | None


class EventList(TypedDict):
    events: list[Event]


class ExportOptions(BaseModel):
    include_rows: bool = Field(False, description="Export even a model that holds training rows.")


routes = Routes("Models", refusals=(404, 409))


@routes.declare("GET /v1/models", Right.PREDICT, PAGING, answer=ModelList)
def list_models(store: StoreDep, given: Given[Paging]) -> Response:
    """The models by name, each with a summary of its active version."""
    return _listing("models", store, store.models(given.own.offset, given.own.limit), given.own)


@routes.declare("GET /v1/models/{ref}", Right.PREDICT, answer=ModelCard)
def read_card(ref: Ref, store: StoreDep) -> Response:
    """The model card: what was fitted, how well it validated, and what to know about it."""
    return json_response(store.card(ref))


@routes.declare("GET /v1/models/{name}/versions", Right.PREDICT, PAGING, answer=VersionList)
def list_versions(name: Name, store: StoreDep, given: Given[Paging]) -> Response:
    """A model's history, oldest first. Metrics are under no decision options, to be compared."""
    return _listing(
        "versions", store, store.versions(name, given.own.offset, given.own.limit), given.own
    )


@routes.declare("GET /v1/models/{name}/events", Right.FULL, answer=EventList)
def list_events(name: Name, store: StoreDep) -> Response:
    """Every change to a model, oldest first, with the name of the key that made it."""
    return json_response({"events": msgspec.to_builtins(store.events(name))})


@routes.declare(
    "PUT /v1/models/{name}/active",
    Right.FULL,
    body=documentation.ACTIVATE,
    answer=ModelCard,
    refusals=[507],
)
async def activate(
    name: Name, request: Request, store: StoreDep, settings: SettingsDep, by: Caller
) -> Response:
    """Promote or roll back. Once this answers, every worker serves that version."""
    body: Any = await receive_body(request.receive)
    match len(body) <= 1024 and decode_json(body, settings):  # This runs on the event loop.
        case {"version": int(number), **rest} if (
            not rest and number is not True and 0 < number < 10**9
        ):
            await to_thread(store.activate, check_name(name), number, by)
            return json_response(await to_thread(store.card, f"{name}@{number}"))
    raise SeparatrixError("invalid_version", 'Send the version to activate, as {"version": 2}.')


@routes.declare("DELETE /v1/models/{ref}", Right.FULL, status=204, refusals=[507])
def delete(ref: Ref, store: StoreDep, by: Caller) -> None:
    """Delete a whole model, or one inactive version. No version number is used again."""
    store.delete(ref, by)


@routes.declare(
    "GET /v1/models/{ref}/export",
    Right.FULL,
    OptionSet("ExportOptions", ExportOptions),
    answer=dict[str, Any],
)
def export(version: VersionDep, given: Given[ExportOptions]) -> Response:
    """The model as portable JSON, which `import` turns back into the same model."""
    if version.model.holds_rows and not given.own.include_rows:
        raise SeparatrixError(
            "holds_rows",
            f"{version.ref} scores with training rows, which anyone could read "
            "out of its export. Give include_rows=true and guard the file as you would the data; "
            "or train with keep_rows=false, on more rows than features.",
        )
    return json_response(version.export())


def _listing(key: str, store: Store, page: Page, paging: Paging) -> Response:
    entries = [brief(card, store) for card in page.items]
    end = paging.offset + paging.limit
    following = end if end < page.total else None
    return json_response({key: entries, "total": page.total, "next_offset": following})
