"""Jobs as files in the store, so that any worker or replica can answer for them."""

import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
import orjson

from separatrix import listed
from separatrix_service.errors import ConflictError, DiskFullError, NotFoundError
from separatrix_service.store import files

KEPT_SECONDS = 24 * 3600
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
LOST = {"code": "job_lost", "detail": "The server stopped before the job ended. Send it again."}


class Job(msgspec.Struct, frozen=True):
    id: str
    model: str
    created: str
    status: Status = "queued"
    progress: float = 0.0
    stage: str | None = None
    cancellable: bool = True
    result: Any = None
    error: dict[str, str] | None = None

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running")


class JobBook:
    """A job is `ID.json`. Its runner holds `ID.live`, and whoever changes it holds `ID.lock`."""

    def __init__(self, store_root: Path) -> None:
        self._folder = store_root / ".jobs"
        self._next_pruning = 0.0

    @contextmanager
    def open(self, model: str) -> Iterator[Job]:
        """Record a new job, which counts as alive until this context or its process ends."""
        job = Job(uuid.uuid4().hex, model, datetime.now(UTC).isoformat(timespec="seconds"))
        with files.writing():
            self._folder.mkdir(exist_ok=True)
            self._prune()
            with files.locked(self._path(job.id, "live")):
                self._write(job)
                yield job

    def get(self, job_id: str) -> Job:
        job = self._read(job_id)
        if job.finished or files.is_locked(self._path(job_id, "live")):
            return job
        with suppress(DiskFullError):  # Recorded, so that a straggling process cannot commit.
            return self.change(job_id, status="failed", error=LOST, cancellable=False)
        return msgspec.structs.replace(job, status="failed", error=LOST, cancellable=False)

    def cancel(self, job_id: str) -> Job:
        """Once this returns, the job will store nothing."""
        self.get(job_id)
        with self._holding(job_id) as job:
            if job.cancellable:
                job = msgspec.structs.replace(job, status="cancelled", cancellable=False)
                self._write(job)
        if job.status != "cancelled":
            raise ConflictError(
                "job_finished",
                f"It is too late to cancel: the job has {job.status}."
                if job.finished
                else "It is too late to cancel: the job is storing its version.",
            )
        return job

    def change(self, job_id: str, **fields: Any) -> Job:
        """Set fields of a job, unless it has finished, and return it."""
        with self._holding(job_id) as job:
            if not job.finished:
                job = msgspec.structs.replace(job, **fields)
                self._write(job)
            return job

    @contextmanager
    def _holding(self, job_id: str) -> Iterator[Job]:
        with files.writing(), files.locked(self._path(job_id, "lock")):
            yield self._read(job_id)

    def _path(self, job_id: str, suffix: str) -> Path:
        return self._folder / f"{job_id}.{suffix}"

    def _read(self, job_id: str) -> Job:
        if re.fullmatch(r"[0-9a-f]{32}", job_id):
            with suppress(FileNotFoundError, msgspec.DecodeError):
                return msgspec.json.decode(self._path(job_id, "json").read_bytes(), type=Job)
        raise NotFoundError(
            "job_not_found", f"There is no job {listed([job_id])}. Jobs are kept for one day."
        )

    def _write(self, job: Job) -> None:
        text = orjson.dumps(msgspec.structs.asdict(job), option=orjson.OPT_SERIALIZE_NUMPY)
        files.replace(self._path(job.id, "json"), text)

    def _prune(self) -> None:
        if (now := time.time()) < self._next_pruning:
            return
        self._next_pruning = now + KEPT_SECONDS / 24
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):  # Another worker is pruning too.
                old = path.stat().st_mtime < now - KEPT_SECONDS
                if old and not files.is_locked(path.with_suffix(".live")):
                    path.unlink()
