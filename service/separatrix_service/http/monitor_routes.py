"""The route that says whether a version's priors and features still fit its traffic."""

from asyncio import to_thread

from fastapi import Request, Response

from separatrix_service.http.access import Right
from separatrix_service.http.dependencies import VersionDep
from separatrix_service.http.replies import json_response
from separatrix_service.http.routes import Routes
from separatrix_service.monitoring import Monitored

routes = Routes("Evidence", refusals=(404, 409))


@routes.declare("GET /v1/models/{ref}/monitor", Right.PREDICT, answer=Monitored)
async def read_monitor(version: VersionDep, request: Request) -> Response:
    """Prevalence and drift in the rows that this server scored recently."""
    shared = request.app.state.shared
    (monitor := shared.observers["monitor"]).flush(version)
    states = (await shared.states())["monitor"]
    return json_response(await to_thread(monitor.reading, version, states))
