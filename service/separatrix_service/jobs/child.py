"""What runs in the server's other processes: one that has the libraries loaded, and its forks.

multiprocessing's own fork server would run the main script again in each fork.
"""

import gc
import os
import pickle
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from math import inf
from pathlib import Path
from typing import Any

from separatrix import LimitError, SeparatrixError
from separatrix_service.allocator import keep_freed_memory
from separatrix_service.errors import ConflictError
from separatrix_service.estimate import Allowance, Cost, spending
from separatrix_service.jobs.records import JobBook
from separatrix_service.logs import RemoteError, configure_logging, trace
from separatrix_service.store import Payload, before_commit
from separatrix_service.versions import Version

_PRELOADED = (
    "separatrix_service.training",
    "joblib",
    "pyarrow.compute",
    "separatrix_service.tables.formats.csv_rows",
    "separatrix_service.tables.formats.parquet",
    "scipy.linalg",
    "scipy.spatial.distance",
    "scipy.special",
)
_PROGRESS_SECONDS = 0.25
_report: Callable[[float, str], None] | None = None
_versions: dict[int, Version] = {}


def report_progress(fraction: float, stage: str) -> None:
    """Tell whoever polls this job how far it is, from 0 to 1. Outside a job it does nothing."""
    if _report:
        _report(fraction, stage)


def run_as_job(book: JobBook, job_id: str, function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` with its progress recorded, and its commit subject to cancellation."""
    global _report
    shown, due, ask_server = "", 0.0, before_commit.get()

    def record(**fields: Any) -> None:
        if book.change(job_id, **fields).finished:
            raise ConflictError("job_cancelled", "The job was cancelled.")

    def report(fraction: float, stage: str) -> None:
        nonlocal shown, due
        if stage != shown or time.monotonic() >= due:
            record(progress=round(float(fraction), 3), stage=stage)
            shown, due = stage, time.monotonic() + _PROGRESS_SECONDS

    def commit() -> None:
        record(cancellable=False)
        ask_server()

    record(status="running")
    _report = report
    token = before_commit.set(commit)
    try:
        return function(*args)
    finally:
        _report = None
        before_commit.reset(token)


def kept_version(slot: int, sent: tuple[str, int, Payload] | None) -> Version:
    """The server sends a version only if this process does not still have it."""
    if sent:
        _versions[slot] = Version.from_payload(*sent)
    return _versions[slot]


def main() -> None:
    """Fork once for each socket that arrives on standard input, until the server ends."""
    with suppress(OSError):  # Short of memory, Linux should kill these and spare the server.
        Path("/proc/self/oom_score_adj").write_text("1000")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    configure_logging("warning")
    keep_freed_memory()
    for name in _PRELOADED:
        import_module(name)
    gc.freeze()  # Or each fork's collections would copy every page.
    requests = socket.socket(fileno=0)
    while sockets := socket.recv_fds(requests, 1, 2)[1]:
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            requests.close()
            try:
                _serve(*sockets)
            finally:
                os._exit(0)
        for descriptor in sockets:
            os.close(descriptor)


def _serve(descriptor: int, lifeline: int) -> None:
    """Messages are ("reserve", cost) and ("commit", None), which wait for leave, and "done"."""
    channel = socket.socket(fileno=descriptor).makefile("rwb")

    def send(*message: Any) -> None:
        pickle.dump(message, channel, pickle.HIGHEST_PROTOCOL)
        channel.flush()

    def ask(kind: str, value: Any = None) -> None:
        send(kind, value)
        pickle.load(channel)

    def outcome(function: Callable[..., Any], *args: Any) -> tuple[Any, Exception | None]:
        allowance = Allowance(Cost(inf, inf), lambda spent: ask("reserve", spent))
        try:
            return spending(allowance, function, *args), None
        except SeparatrixError as error:
            return None, error
        except MemoryError:
            cure = "The work needs more memory than there is. Use fewer rows or features."
            return None, LimitError("fit_bytes_limit", cure)
        except Exception as error:
            return None, RemoteError(*trace(error))

    threading.Thread(target=_end_with_server, args=[lifeline], daemon=True).start()
    before_commit.set(lambda: ask("commit"))
    send(os.getpid())
    environment = pickle.load(channel)
    os.environ.clear()
    os.environ.update(environment)
    while True:
        send("done", outcome(*pickle.load(channel)))


def _end_with_server(lifeline: int) -> None:
    os.read(lifeline, 1)  # The server never writes to this pipe, so the read ends when it does.
    os._exit(1)
