"""Probes and metrics."""

from asyncio import to_thread
from types import SimpleNamespace

from fastapi import Request, Response
lazy from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from separatrix_service.errors import BusyError
from separatrix_service.http.access import Right
from separatrix_service.http.routes import Routes
from separatrix_service.jobs.pool import STOPPING

routes = Routes("Operations")


@routes.declare("GET /health/live", Right.OPEN, answer=dict[str, str])
async def live() -> dict[str, str]:
    """Answers while the server runs. Needs no key."""
    return {"status": "live"}


@routes.declare("GET /health/ready", Right.OPEN, answer=dict[str, str], refusals=[503])
async def ready(request: Request) -> dict[str, str]:
    """Answers 200 while the store can be read, until shutdown begins. Needs no key."""
    if (server := request.scope.get("state", {}).get("server")) and server.lame_duck:
        raise BusyError(*STOPPING)
    if not request.app.state.store.is_ready():
        raise BusyError("store_unavailable", "The store's folder cannot be read. Check its volume.")
    return {"status": "ready"}


@routes.declare("GET /metrics", Right.PREDICT, media=["text/plain"])
async def read_metrics(request: Request) -> Response:
    """Counters, latencies and gauges, summed over this server's workers."""
    shared = request.app.state.shared
    states = await shared.states()
    families = (each for name in states for each in shared.observers[name].metrics(states[name]))
    text = await to_thread(generate_latest, SimpleNamespace(collect=lambda: families))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
