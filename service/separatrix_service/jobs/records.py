"""Jobs as files in the store, so that any worker or replica can answer for them."""

import re
import time
import uuid
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
import orjson

from separatrix import listed
from separatrix_service.errors import ConflictError, DiskFullError, NotFoundError
from separatrix_service.store import ChangedError, Store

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
    """A job is `ID.json`, and its runner holds `ID.live`."""

    def __init__(self, store_root: Path | str) -> None:
        self._backend = Store(store_root).backend
        self._next_pruning = 0.0

    @contextmanager
    def open(self, model: str) -> Iterator[Job]:
        """Record a new job, which counts as alive until this context or its process ends."""
        job = Job(uuid.uuid4().hex, model, datetime.now(UTC).isoformat(timespec="seconds"))
        with self._backend.hold(_key(job.id, "live")):
            self._prune()
            self._write(job, None)
            yield job

    def get(self, job_id: str) -> Job:
        job, _ = self._read(job_id)
        if job.finished or self._backend.is_held(_key(job_id, "live")):
            return job
        with suppress(DiskFullError):  # Recorded, so that a straggling process cannot commit.
            return self.change(job_id, status="failed", error=LOST, cancellable=False)
        return msgspec.structs.replace(job, status="failed", error=LOST, cancellable=False)

    def cancel(self, job_id: str) -> Job:
        """Once this returns, the job will store nothing."""
        self.get(job_id)
        job = self._change_if(
            lambda job: job.cancellable, job_id, status="cancelled", cancellable=False
        )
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
        return self._change_if(lambda job: not job.finished, job_id, **fields)

    def _change_if(self, allowed: Callable[[Job], bool], job_id: str, **fields: Any) -> Job:
        while True:
            job, stamp = self._read(job_id)
            with suppress(ChangedError):
                if allowed(job):
                    self._write(job := msgspec.structs.replace(job, **fields), stamp)
                return job

    def _read(self, job_id: str) -> tuple[Job, Hashable]:
        if re.fullmatch(r"[0-9a-f]{32}", job_id) and (blob := self._backend.get(_key(job_id))):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(blob.content, type=Job), blob.stamp
        raise NotFoundError(
            "job_not_found", f"There is no job {listed([job_id])}. Jobs are kept for one day."
        )

    def _write(self, job: Job, replacing: Hashable) -> None:
        text = orjson.dumps(msgspec.structs.asdict(job), option=orjson.OPT_SERIALIZE_NUMPY)
        self._backend.put(_key(job.id), text, replacing)

    def _prune(self) -> None:
        if (now := time.time()) < self._next_pruning:
            return
        self._next_pruning = now + KEPT_SECONDS / 24
        for file, modified in self._backend.files(".jobs").items():
            job_id = file.partition(".")[0]
            old = job_id and modified < now - KEPT_SECONDS
            if old and not self._backend.is_held(_key(job_id, "live")):
                self._backend.delete(f".jobs/{file}")


def _key(job_id: str, suffix: str = "json") -> str:
    return f".jobs/{job_id}.{suffix}"
