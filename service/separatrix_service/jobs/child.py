"""What runs inside a job's process: a loop that answers calls from the server."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from separatrix import LimitError, SeparatrixError
from separatrix_service.allocator import keep_freed_memory
from separatrix_service.errors import ConflictError
from separatrix_service.jobs.records import JobBook
from separatrix_service.logs import RemoteError, configure_logging, trace
from separatrix_service.store import before_commit

_PROGRESS_SECONDS = 0.25
_report: Callable[[float, str], None] | None = None


def report_progress(fraction: float, stage: str) -> None:
    """Tell whoever polls this job how far it is, from 0 to 1. Outside a job it does nothing."""
    if _report:
        _report(fraction, stage)


def run_as_job(book: JobBook, job_id: str, function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` with its progress recorded, and its commit subject to cancellation."""
    global _report
    shown, due = "", 0.0

    def record(**fields: Any) -> None:
        if book.change(job_id, **fields).finished:
            raise ConflictError("job_cancelled", "The job was cancelled.")

    def report(fraction: float, stage: str) -> None:
        nonlocal shown, due
        if stage != shown or time.monotonic() >= due:
            record(progress=round(float(fraction), 3), stage=stage)
            shown, due = stage, time.monotonic() + _PROGRESS_SECONDS

    record(status="running")
    _report = report
    token = before_commit.set(lambda: record(cancellable=False))
    try:
        return function(*args)
    finally:
        _report = None
        before_commit.reset(token)


def main() -> None:
    threading.Thread(target=_end_with_server, daemon=True).start()
    with suppress(OSError):  # Short of memory, Linux should kill this and spare the server.
        Path("/proc/self/oom_score_adj").write_text("1000")
    configure_logging("warning")
    keep_freed_memory()
    with Connection(int(sys.argv[1])) as connection, suppress(EOFError, ConnectionError):
        while connection.poll(None):
            _answer(connection)


def _answer(connection: Connection) -> None:
    """Send (result, None) or (None, error)."""
    try:
        function, args = connection.recv()
        connection.send((function(*args), None))
    except SeparatrixError as error:
        connection.send((None, error))
    except MemoryError:
        cure = "The work needs more memory than there is. Use fewer rows or features."
        connection.send((None, LimitError("fit_bytes_limit", cure)))
    except Exception as error:
        connection.send((None, RemoteError(*trace(error))))


def _end_with_server() -> None:
    os.read(0, 1)  # The server never writes to this pipe, so the read ends when the server does.
    os._exit(1)
