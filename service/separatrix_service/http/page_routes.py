"""The workbench's files, and signing in to it."""

from typing import TypedDict

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from separatrix_service import workbench
from separatrix_service.errors import ForbiddenError, UnauthorizedError
from separatrix_service.http import sessions
from separatrix_service.http.access import Access, Right
from separatrix_service.http.dependencies import Caller, SettingsDep
from separatrix_service.http.replies import json_response
from separatrix_service.http.routes import Routes

HEADERS = frozendict(
    {
        "content-security-policy": workbench.POLICY,
        "x-content-type-options": "nosniff",
        "cache-control": "no-cache",  # Or an upgrade could mix old modules with new.
    }
)

routes = Routes("Pages")


class Session(TypedDict):
    key: str | None
    """The name of the caller's key; null on a server without keys."""
    may_manage: bool
    """False for a key that may only score."""


@routes.declare("GET /", Right.OPEN, media=["text/html"])
def index(request: Request) -> Response:
    """The workbench. It holds no data, so it needs no key; it asks for one if the routes do."""
    if not request.scope["raw_path"].endswith(b"/"):  # The page's links are relative.
        return RedirectResponse(f"{request.scope['root_path']}/")
    return workbench_file("index.html")


@routes.declare("GET /workbench/{name:path}", Right.OPEN, documented=False)
def workbench_file(name: str) -> Response:
    if (path := workbench.FILES.get(name)) is None:
        raise HTTPException(404)
    return Response(path.read_bytes(), 200, HEADERS, workbench.MEDIA_TYPES[path.suffix])


@routes.declare("GET /v1/session", Right.PREDICT, answer=Session)
def read_session(request: Request, caller: Caller, settings: SettingsDep) -> Response:
    """Whom the server takes the caller for."""
    try:
        Access(settings).check("GET", dict(request.scope["headers"]), Right.FULL)
    except ForbiddenError:
        return json_response(Session(key=caller, may_manage=False))
    return json_response(Session(key=caller, may_manage=True))


@routes.declare("POST /v1/session", Right.PREDICT, status=204)
async def sign_in(request: Request, caller: Caller) -> Response:
    """Trade the key for a cookie with the same rights, which a browser sends for a week."""
    response = Response(status_code=204)
    if caller is not None:
        key = request.headers.get("authorization", "")[len("Bearer ") :].lstrip()
        if not key:  # A session must not prolong itself.
            raise UnauthorizedError("missing_key", "Sign in with 'Authorization: Bearer KEY'.")
        _set_cookie(request, response, sessions.token(key.encode("latin-1")), sessions.SECONDS)
    return response


@routes.declare("DELETE /v1/session", Right.OPEN, status=204)
async def sign_out(request: Request) -> Response:
    """Have the browser forget its cookie."""
    response = Response(status_code=204)
    _set_cookie(request, response, "", 0)
    return response


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    # Behind a proxy, only the page's origin says whether the browser uses HTTPS.
    is_secure = request.headers.get("origin", "").startswith("https:")
    path = request.scope.get("root_path") or "/"
    response.set_cookie(
        sessions.COOKIE, value, seconds, path=path, secure=is_secure, httponly=True, samesite="lax"
    )
