"""How a route is declared: once, with the right that it needs and the options that it takes.

The guard enforces a declaration, and OpenAPI describes it.
"""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from fastapi import APIRouter, Request

from separatrix_service import estimate
from separatrix_service.estimate import Cost
from separatrix_service.http.access import Right
from separatrix_service.http.bodies import upload_cost
from separatrix_service.http.dependencies import UploadDep, VersionDep
from separatrix_service.options import NO_OPTIONS, OptionSet
from separatrix_service.scoring.costs import shape_of
from separatrix_service.uploads import Upload
from separatrix_service.versions import Version

type Endpoint = Callable[..., Any]


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    """Its function's name, which labels it in metrics, traces and OpenAPI."""
    line: str
    right: Right
    options: OptionSet[Any] = NO_OPTIONS
    body: dict[str, Any] | None = None
    direct: Endpoint | None = None
    answers: Mapping[int, Any] = frozendict()
    media: Sequence[str] = ()
    refusals: Collection[int] = ()
    express: Endpoint | None = None


UNKNOWN = Route("other", "", Right.FULL)


class Routes:
    """Those of one file. The app serves the `routes` of every module named `*_routes`."""

    def __init__(self, tag: str, refusals: Sequence[int] = ()) -> None:
        self.router = APIRouter(tags=[tag])
        self.declared: list[Route] = []
        self._refusals = refusals

    def declare[Function: Endpoint](
        self,
        line: str,
        right: Right,
        options: OptionSet[Any] = NO_OPTIONS,
        *,
        body: dict[str, Any] | None = None,
        answer: Any = None,
        media: Sequence[str] = (),
        status: int = 200,
        also: dict[int, Any] | None = None,
        refusals: Sequence[int] = (),
        documented: bool = True,
        express: Endpoint | None = None,
    ) -> Callable[[Function], Function]:
        """Serve a function at a `line` such as "GET /v1/models/{ref}".

        `body` describes what may be posted; without it, a body is refused. `answer` is the type
        of the JSON answer, `media` names its other forms, and `also` gives other statuses' types.

        A route that scores gives `express`: a function from a request's headers, query and path's
        parts to their `Form`, or to None if they call for the ordinary way. On that way too the
        route is called ahead of FastAPI's router, with the request and those parts.

        A plain `def` that takes a version or an upload runs in another process, within the
        limits on time and memory. So it cannot take the request itself.
        """
        method, path = line.split()
        answers = {status: answer} | (also or {})
        statuses = {
            401,
            403,
            422,
            *self._refusals,
            *refusals,
            *((400, 408, 413, 415, 503) if body else ()),
        }

        def add(function: Function) -> Function:
            name, called = function.__name__, function if express else None
            self.declared.append(
                Route(name, line, right, options, body, called, answers, media, statuses, express)
            )
            self.router.add_api_route(
                path,
                _placed(function),
                methods=[method],
                operation_id=name,
                status_code=status,
                response_model=None,
                include_in_schema=documented,
            )
            return function

        return add


def _placed(function: Endpoint) -> Endpoint:
    signature = inspect.signature(function)
    kinds = [parameter.annotation for parameter in signature.parameters.values()]
    if inspect.iscoroutinefunction(function) or not (VersionDep in kinds or UploadDep in kinds):
        return function

    async def placed(request: Request, **arguments: Any) -> Any:
        cost = Cost()
        for value in arguments.values():
            if isinstance(value, Upload):
                cost = cost.plus(upload_cost(value))
            elif isinstance(value, Version) and UploadDep not in kinds:
                cost = estimate.studying(shape_of(value))
        return await request.app.state.runner.ask_apart(cost, partial(function, **arguments))

    request = inspect.signature(placed).parameters["request"]
    placed.__signature__ = signature.replace(parameters=[request, *signature.parameters.values()])  # type: ignore[attr-defined]
    placed.__name__, placed.__doc__ = function.__name__, function.__doc__
    return placed


type Found = tuple[Route, tuple[str, ...], str]


def finder(routes: Iterable[Route], root: str) -> Callable[[str, str], Found]:
    """A function from a method and a path to their route, its variable parts and its full path.

    A proxy may or may not have taken `root` off the path.
    """
    patterns = [(re.compile(_pattern(route.line)), route) for route in routes]

    @lru_cache(maxsize=1024)
    def find(method: str, path: str) -> Found:
        for local in path, path.removeprefix(root) or "/":
            line = f"{'GET' if method == 'HEAD' else method} {local}"
            for pattern, route in patterns:
                if found := pattern.fullmatch(line):
                    return route, found.groups(), root + local
        return UNKNOWN, (), root + local

    return find


def _pattern(line: str) -> str:
    return re.sub(r"\{\w+\}", "([^/]+)", re.sub(r"\{\w+:path\}", "(.*)", line.replace(".", r"\.")))
