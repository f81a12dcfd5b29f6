"""Following and cancelling work that was sent with `Prefer: respond-async`."""

from typing import Any, TypedDict

from fastapi import Request, Response

from separatrix_service.http.access import Right
from separatrix_service.http.replies import json_response
from separatrix_service.http.routes import Routes
from separatrix_service.http.shapes import ModelCard
from separatrix_service.jobs.records import Job, Status

routes = Routes("Jobs", refusals=(404, 409))


class JobView(TypedDict):
    """`progress` runs from 0 to 1. In the end there is a `result`, or an `error`."""

    id: str
    model: str
    created: str
    status: Status
    progress: float
    stage: str | None
    result: ModelCard | None
    error: dict[str, str] | None


def accepted(job: Job, root_path: str) -> Response:
    """The 202 that answers the request which started `job`."""
    headers = {"location": f"{root_path}/v1/jobs/{job.id}", "preference-applied": "respond-async"}
    return json_response(_view(job), 202, **headers)


@routes.declare("GET /v1/jobs/{job_id}", Right.FULL, answer=JobView)
def read_job(job_id: str, request: Request) -> Response:
    """A job's progress, and then its result. Any worker or replica can answer."""
    return json_response(_view(request.app.state.runner.jobs.get(job_id)))


@routes.declare("DELETE /v1/jobs/{job_id}", Right.FULL, answer=JobView, refusals=[507])
def cancel_job(job_id: str, request: Request) -> Response:
    """Cancel a job. After a 200 it stores nothing; a 409 says that it is too late."""
    return json_response(_view(request.app.state.runner.jobs.cancel(job_id)))


def _view(job: Job) -> dict[str, Any]:
    return {name: getattr(job, name) for name in JobView.__annotations__}
