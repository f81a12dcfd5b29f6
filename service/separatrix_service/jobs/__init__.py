"""Heavy work, run in processes that the server can bound and kill."""

from separatrix_service.jobs.child import report_progress
from separatrix_service.jobs.records import Job, JobBook
from separatrix_service.jobs.runner import Runner

__all__ = ["Job", "JobBook", "Runner", "report_progress"]
