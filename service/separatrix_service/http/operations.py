"""Probes and metrics."""

import os

from fastapi import APIRouter, Request, Response

from separatrix_service.errors import BusyError
from separatrix_service.http import metrics
from separatrix_service.http.problems import problems

router = APIRouter(tags=["Operations"])


@router.get("/health/live")
async def live() -> dict[str, str]:
    """Answers while the server runs. Needs no key."""
    return {"status": "live"}


@router.get("/health/ready", responses=problems(503))
async def ready(request: Request) -> dict[str, str]:
    """Answers 200 while the store can be read. Needs no key."""
    if not os.access(request.app.state.store.root, os.R_OK | os.X_OK):
        raise BusyError("store_unavailable", "The store's folder cannot be read. Check its volume.")
    return {"status": "ready"}


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}} | problems(),
)
def prometheus_metrics() -> Response:
    """Counters and latencies, summed over this server's workers."""
    return Response(metrics.exposition(), media_type=metrics.MEDIA_TYPE)
