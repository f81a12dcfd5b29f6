"""Following and cancelling work that was sent with `Prefer: respond-async`."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from separatrix_service.http.problems import problems
from separatrix_service.jobs.records import Job, Status

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"])


class JobView(BaseModel, from_attributes=True):
    id: str
    model: str
    created: str
    status: Status
    progress: float = Field(description="From 0 to 1.")
    stage: str | None = Field(description="What the job is doing.")
    result: dict[str, Any] | None = Field(description="The model card, once it has succeeded.")
    error: dict[str, str] | None = Field(description="`code` and `detail`, if it has failed.")


def accepted(job: Job) -> Response:
    """The 202 that answers the request which started `job`."""
    headers = {"location": f"{router.prefix}/{job.id}", "preference-applied": "respond-async"}
    return Response(JobView.model_validate(job).model_dump_json(), 202, headers, "application/json")


@router.get("/{job_id}", responses=problems(404, 409, 422))
def read_job(job_id: str, request: Request) -> JobView:
    """A job's progress, and then its result. Any worker or replica can answer."""
    return JobView.model_validate(request.app.state.runner.jobs.get(job_id))


@router.delete("/{job_id}", responses=problems(404, 409, 422, 507))
def cancel_job(job_id: str, request: Request) -> JobView:
    """Cancel a job. After a 200 it stores nothing; a 409 says that it is too late."""
    return JobView.model_validate(request.app.state.runner.jobs.cancel(job_id))
