"""Following and cancelling work that was sent with `Prefer: respond-async`."""

from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel, Field

from separatrix_service.http.access import Right
from separatrix_service.http.routes import Routes
from separatrix_service.jobs.records import Job, Status

routes = Routes("Jobs", refusals=(404, 409))


class JobView(BaseModel, from_attributes=True):
    id: str
    model: str
    created: str
    status: Status
    progress: float = Field(description="From 0 to 1.")
    stage: str | None = Field(description="What the job is doing.")
    result: dict[str, Any] | None = Field(description="The model card, once it has succeeded.")
    error: dict[str, str] | None = Field(description="`code` and `detail`, if it has failed.")


def accepted(job: Job, root_path: str) -> Response:
    """The 202 that answers the request which started `job`."""
    headers = {"location": f"{root_path}/v1/jobs/{job.id}", "preference-applied": "respond-async"}
    return Response(JobView.model_validate(job).model_dump_json(), 202, headers, "application/json")


@routes.declare("GET /v1/jobs/{job_id}", Right.FULL, answer=JobView)
def read_job(job_id: str, request: Request) -> JobView:
    """A job's progress, and then its result. Any worker or replica can answer."""
    return JobView.model_validate(request.app.state.runner.jobs.get(job_id))


@routes.declare("DELETE /v1/jobs/{job_id}", Right.FULL, answer=JobView, refusals=[507])
def cancel_job(job_id: str, request: Request) -> JobView:
    """Cancel a job. After a 200 it stores nothing; a 409 says that it is too late."""
    return JobView.model_validate(request.app.state.runner.jobs.cancel(job_id))
