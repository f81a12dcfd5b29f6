"""The one layer around the app: access, options, body size, request id, errors, metrics and log.

It is plain ASGI, and does little until something goes wrong.
"""

import itertools
import logging
import re
import secrets
from asyncio import CancelledError
from collections.abc import Awaitable, Iterable
from functools import partial
from math import inf
from time import perf_counter

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from separatrix_service.errors import BusyError
from separatrix_service.http.access import SAFE_METHODS, Access, Headers, Right
from separatrix_service.http.bodies import JSON_TYPES, SPOOL_BYTES, query_of, refuse_body
from separatrix_service.http.metrics import Metrics
from separatrix_service.http.problems import problem_response
from separatrix_service.http.routes import UNKNOWN, Route, finder
from separatrix_service.http.tracing import Tracing
from separatrix_service.http.transit import LARGE_ANSWER, metered, send_in_pieces
from separatrix_service.jobs.budget import Budget, Hold
from separatrix_service.jobs.pool import STOPPING
from separatrix_service.logs import log
from separatrix_service.settings import Settings

_is_request_id = re.compile(rb"[\w.:=/+-]{1,128}").fullmatch


class Guard:
    """The ASGI app to serve. It holds requests to their `routes`, and makes errors problems."""

    def __init__(
        self,
        app: ASGIApp,
        routes: Iterable[Route],
        settings: Settings,
        metrics: Metrics,
        budget: Budget,
        tracing: Tracing | None = None,
    ) -> None:
        self.record = metrics.record_request
        self._tracing = tracing
        self._budget = budget
        self.app = app
        self.find = finder(routes, settings.root_path)
        self._root_path = settings.root_path
        self._settings = settings
        self.access = Access(settings)
        self._small_bytes = min(settings.max_body_bytes, settings.max_json_bytes, 2**16)
        self._access_log = settings.access_log
        self._id_format = secrets.token_hex(6).encode() + b"-%x"
        self._serial = itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started = perf_counter()
        headers: Headers = dict(scope["headers"])
        method = scope["method"]
        route, parts, scope["path"] = self.find(method, scope["path"])
        scope["declared"], scope["root_path"] = route, self._root_path
        request_id = self.request_id(headers)
        status = 0
        fault = hold = None

        def stamped(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id)]
                if status >= 400 and b"expect" in headers:  # The promised body may never come.
                    message["headers"].append((b"connection", b"close"))
            return send(message)

        try:
            scope["caller"] = self.access.check(method, headers, route.right)
            length = int(headers.get(b"content-length", 0))
            is_chunked = b"transfer-encoding" in headers
            if route is not UNKNOWN:
                if scope["query_string"]:
                    route.options.refuse_unknown(name for name, _ in query_of(scope))
                if not route.body and (length or is_chunked):
                    await refuse_body(receive)
            if is_chunked or length > self._small_bytes:
                check = partial(self._check_size, headers)
                check(length)
                hold = Hold(self._budget, "transit")
                kept = SPOOL_BYTES if 202 in route.answers else inf  # A job's body goes to disk.
                receive = await metered(receive, hold, length, kept, check)
            if route.direct:
                scope["app"] = self.app
                body, fields = await route.direct(Request(scope, receive), *parts)
                fields.append((b"content-length", b"%d" % len(body)))
                await stamped({"type": "http.response.start", "status": 200, "headers": fields})
                if len(body) > LARGE_ANSWER:
                    await send_in_pieces(send, body, self._budget)
                else:
                    await send({"type": "http.response.body", "body": body})
            else:
                await self.app(scope, receive, stamped)
        except CancelledError:  # The time to drain is over; uvicorn by itself would answer 500.
            if not status:
                await problem_response(scope, BusyError(*STOPPING))(scope, receive, stamped)
            raise
        except Exception as error:
            response = problem_response(scope, error)
            if response.status_code == 500:
                fault = error
            if not status:
                await response(scope, receive, stamped)
        finally:
            if hold:
                hold.set(0)

        seconds = perf_counter() - started
        self.record(route.name, status, seconds)
        if self._tracing:
            self._tracing.record(scope, request_id, status, seconds)
        if (
            status >= 400
            or fault
            or self._access_log
            or (route.right is _FULL and method not in SAFE_METHODS)
        ):
            _log(scope, request_id, status, seconds, fault)

    def request_id(self, headers: Headers) -> bytes:
        given = headers.get(b"x-request-id")
        return given if given and _is_request_id(given) else self._id_format % next(self._serial)

    def _check_size(self, headers: Headers, size: int) -> None:
        self._settings.check("max_body_bytes", size, "bytes in the body", "Send fewer rows")
        if headers.get(b"content-type", b"").lower().startswith(JSON_TYPES):
            cure = "Send fewer rows, or CSV or Parquet under its own content type"
            self._settings.check("max_json_bytes", size, "bytes of JSON", cure)


_FULL = Right.FULL  # Looking up a member of an enumeration is slow.


def _log(
    scope: Scope, request_id: bytes, status: int, seconds: float, fault: Exception | None
) -> None:
    fields = {
        "request_id": request_id.decode(),
        "method": scope["method"],
        "path": scope["path"][:200],
        "by": scope.get("caller"),
        "status": status,
        "code": scope.get("problem"),
        "ms": round(1000 * seconds, 2),
    }
    level = logging.ERROR if fault else logging.WARNING if status >= 500 else logging.INFO
    log.log(level, "request", exc_info=fault, extra={"fields": fields})
