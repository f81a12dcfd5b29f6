"""Pages for people."""

from fastapi import Response
from fastapi.responses import HTMLResponse

from separatrix_service.http.access import Right
from separatrix_service.http.dependencies import Given, StoreDep
from separatrix_service.http.routes import Routes
from separatrix_service.options import PAGING, Paging
lazy from separatrix_service.report import render_index

routes = Routes("Pages")


@routes.declare("GET /", Right.PREDICT, PAGING, media=["text/html"])
def index(store: StoreDep, given: Given[Paging]) -> Response:
    """A page that lists the models and links to their reports."""
    offset, limit = given.own.offset, given.own.limit
    page = store.models(offset, limit)
    return HTMLResponse(render_index(page.items, page.total, offset, limit))
