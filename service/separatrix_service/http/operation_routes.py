"""Probes and metrics."""

import os

from fastapi import Request, Response

from separatrix_service.errors import BusyError
from separatrix_service.http import metrics
from separatrix_service.http.access import Right
from separatrix_service.http.routes import Routes

routes = Routes("Operations")


@routes.declare("GET /health/live", Right.OPEN, answer=dict[str, str])
async def live() -> dict[str, str]:
    """Answers while the server runs. Needs no key."""
    return {"status": "live"}


@routes.declare("GET /health/ready", Right.OPEN, answer=dict[str, str], refusals=[503])
async def ready(request: Request) -> dict[str, str]:
    """Answers 200 while the store can be read. Needs no key."""
    if not os.access(request.app.state.store.root, os.R_OK | os.X_OK):
        raise BusyError("store_unavailable", "The store's folder cannot be read. Check its volume.")
    return {"status": "ready"}


@routes.declare("GET /metrics", Right.PREDICT, media=["text/plain"])
def read_metrics() -> Response:
    """Counters and latencies, summed over this server's workers."""
    return Response(metrics.exposition(), media_type=metrics.MEDIA_TYPE)
