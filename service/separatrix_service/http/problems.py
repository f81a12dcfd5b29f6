"""Errors as HTTP answers: RFC 9457 problems, or under /v2 that protocol's own form."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from separatrix import LimitError, SeparatrixError, listed
from separatrix_service import errors
from separatrix_service.http import sessions

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type, int] = {
    errors.UnreadableError: 400,
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.NotAcceptableError: 406,
    errors.ConflictError: 409,
    LimitError: 413,
    errors.UnsupportedFormatError: 415,
    SeparatrixError: 422,
    errors.BusyError: 503,
    errors.DiskFullError: 507,
}
_HEADERS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "5"}}
_SCHEMA = {
    "title": "Problem",
    "type": "object",
    "required": ["title", "status", "code", "detail"],
    "properties": {
        "title": {"type": "string"},
        "status": {"type": "integer"},
        "code": {"type": "string", "description": "Stable, for programs to act on."},
        "detail": {"type": "string", "description": "The cause and the cure."},
    },
}
_V2_SCHEMA = {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}


def problems(*statuses: int, v2: bool = False) -> dict[int | str, dict[str, Any]]:
    """OpenAPI `responses` for these statuses, and for those that any guarded route may give."""
    content = (
        {"application/json": {"schema": _V2_SCHEMA}} if v2 else {MEDIA_TYPE: {"schema": _SCHEMA}}
    )
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in sorted({401, 403, *statuses})
    }


def install(app: FastAPI) -> None:
    """Answer every error in `app` as a problem."""

    async def handle(request: Request, error: Exception) -> Response:
        return problem_response(request.scope, error)

    kinds = SeparatrixError, RequestValidationError, HTTPException, ClientDisconnect, Exception
    for kind in kinds:
        app.add_exception_handler(kind, handle)


def problem_response(scope: Scope, error: BaseException) -> Response:
    """The answer to any error. Its code is left in `scope["problem"]`, for the log."""
    status, code, detail = _describe(scope, error)
    scope["problem"] = code
    detail = detail.encode(errors="replace").decode()  # JSON input can hold lone surrogates.
    headers: Mapping[str, str] | None = getattr(error, "headers", _HEADERS.get(status))
    if status == 401:
        headers = _HEADERS[401] | sessions.way_to_sign_in(scope)
    if scope["path"].removeprefix(scope.get("root_path", "")).partition("/v2/")[0] in ("", "/v2"):
        return Response(orjson.dumps({"error": detail}), status, headers, "application/json")
    body = {"title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}
    return Response(orjson.dumps(body), status, headers, MEDIA_TYPE)


def _describe(scope: Scope, error: BaseException) -> tuple[int, str, str]:
    match error:
        case SeparatrixError():
            status = next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
            return status, error.code, error.message
        case RequestValidationError():
            first = error.errors()[0]
            if first["type"] == "json_invalid":
                return 400, "invalid_json", "The body is not valid JSON. Check its syntax."
            where = listed([".".join(map(str, first["loc"]))])
            return 422, "invalid_request", f"{where}: {first['msg']}."
        case HTTPException(__cause__=SeparatrixError() as cause):  # FastAPI was reading a body.
            return _describe(scope, cause)
        case HTTPException(status_code=404 | 405 as status):
            code = "route_not_found" if status == 404 else "method_not_allowed"
            return (
                status,
                code,
                f"No route is {scope['method']} {listed([scope['path']])}. See /docs.",
            )
        case HTTPException():
            return error.status_code, "invalid_request", error.detail
        case ClientDisconnect():
            return 400, "incomplete_body", "The connection closed before the body ended."
    return 500, "internal_error", "The server failed. Its log has this answer's X-Request-ID."
