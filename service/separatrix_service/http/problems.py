"""Errors as HTTP answers: RFC 9457 problems, or under /v2 that protocol's own form."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import TypedDict

import orjson
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from separatrix import LimitError, SeparatrixError, listed
from separatrix_service import errors
from separatrix_service.http import sessions

STATUSES: dict[type, int] = {
    errors.UnreadableError: 400,
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.NotAcceptableError: 406,
    errors.SilenceError: 408,
    errors.ConflictError: 409,
    LimitError: 413,
    errors.UnsupportedFormatError: 415,
    SeparatrixError: 422,
    errors.LongHeaderError: 431,
    errors.BusyError: 503,
    errors.DiskFullError: 507,
}
_HEADERS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "5"}}


class Problem(TypedDict):
    """`code` is stable, for programs to act on. `detail` names the cause and the cure."""

    title: str
    status: int
    code: str
    detail: str


class InferenceError(TypedDict):
    error: str


FORMS: dict[type, str] = {Problem: "application/problem+json", InferenceError: "application/json"}


def form_of(path: str) -> type:
    return InferenceError if f"{path}/".startswith("/v2/") else Problem


def install(app: FastAPI) -> None:
    """Answer every error in `app` as a problem."""

    async def handle(request: Request, error: Exception) -> Response:
        return problem_response(request.scope, error)

    kinds = SeparatrixError, HTTPException, ClientDisconnect, Exception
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
    form = form_of(scope["path"].removeprefix(scope.get("root_path", "")))
    problem = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    body = problem if form is Problem else InferenceError(error=detail)
    return Response(
        orjson.dumps(body, option=orjson.OPT_APPEND_NEWLINE), status, headers, FORMS[form]
    )


def _describe(scope: Scope, error: BaseException) -> tuple[int, str, str]:
    match error:
        case SeparatrixError():
            status = next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
            return status, error.code, error.message
        case HTTPException(status_code=404 | 405 as status):
            code = "route_not_found" if status == 404 else "method_not_allowed"
            return (
                status,
                code,
                f"No route is {scope['method']} {listed([scope['path']])}. See /docs.",
            )
        case HTTPException():
            return error.status_code, "invalid_request", error.detail
        case ClientDisconnect() if "dropped" in scope:
            return _describe(scope, scope["dropped"])
        case ClientDisconnect():
            return 400, "incomplete_body", "The connection closed before the body ended."
    return 500, "internal_error", "The server failed. Its log has this answer's X-Request-ID."
