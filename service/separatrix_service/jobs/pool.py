"""A bounded pool of processes. Unlike the standard ones, it can kill one call and spare others."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any, NamedTuple

from separatrix import LimitError
from separatrix_service.errors import BusyError
from separatrix_service.settings import Settings

BLAS_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
WARM_SECONDS = 120
_WATCH_SECONDS = 0.05
STOPPING = ("shutting_down", "The server is shutting down. Send the request again.")


class Call(NamedTuple):
    future: Future[Any]
    abandoned: threading.Event

    def abandon(self) -> None:
        """Leave the queue, or have the process killed."""
        self.abandoned.set()
        self.future.cancel()


class Pool:
    """Each running call has a thread here, which watches its process."""

    def __init__(self, settings: Settings, running: int, what: str) -> None:
        self._settings = settings
        self._running = running
        self._what = what
        self._threads = ThreadPoolExecutor(running, thread_name_prefix=what)
        self._calls: set[Call] = set()
        self._warm: dict[_Process, threading.Timer] = {}
        self._lock = threading.Lock()

    def check_room(self) -> None:
        if len(self._calls) >= self._running + self._settings.max_queued_fits:
            raise BusyError(
                "queue_full",
                f"{len(self._calls)} {self._what} are running or waiting. Try again shortly, "
                "or raise SEPARATRIX_MAX_QUEUED_FITS.",
            )

    def submit(self, function: Callable[..., Any], *args: Any) -> Call:
        self.check_room()
        abandoned = threading.Event()
        call = Call(self._threads.submit(self._run, (function, args), abandoned), abandoned)
        self._calls.add(call)
        call.future.add_done_callback(lambda _: self._calls.discard(call))
        return call

    def close(self) -> None:
        """End every call with a `BusyError`, and every process."""
        for call in list(self._calls):
            call.abandoned.set()
        self._threads.shutdown()
        while process := self._take_warm():
            process.kill()

    def _run(self, message: object, abandoned: threading.Event) -> Any:
        if abandoned.is_set():
            raise BusyError(*STOPPING)
        process = self._take_warm() or _Process(self._settings)
        try:
            result, error = process.ask(message, abandoned)
        except BaseException:
            process.kill()
            raise
        self._keep_warm(process)
        if error:
            raise error
        return result

    def _take_warm(self) -> _Process | None:
        with self._lock:
            while self._warm:
                process, timer = self._warm.popitem()
                timer.cancel()
                if process.is_alive():
                    return process
                process.kill()
        return None

    def _keep_warm(self, process: _Process) -> None:
        # Memory that it has not given back would count against the next call.
        delay = WARM_SECONDS if process.memory() < self._settings.max_fit_bytes / 4 else 0
        with self._lock:
            timer = self._warm[process] = threading.Timer(delay, self._retire, [process])
            timer.daemon = True
            timer.start()

    def _retire(self, process: _Process) -> None:
        with self._lock:
            if self._warm.get(process) is threading.current_thread():
                del self._warm[process]
                process.kill()


class _Process:
    def __init__(self, settings: Settings) -> None:
        import joblib

        # One core is left for scoring. joblib's count respects a container's quota.
        threads = max(1, (joblib.cpu_count() - 1) // settings.max_running_fits)
        environment = os.environ | dict.fromkeys(BLAS_THREAD_VARIABLES, str(threads))
        # Arrow sizes its pool by this one. Its threads do not spin, and they yield to scoring.
        environment["OMP_NUM_THREADS"] = str(joblib.cpu_count())
        program = "from separatrix_service.jobs.child import main; main()"
        self._settings = settings
        self._connection, theirs = Pipe()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", program, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Ctrl-C is for the server, which then drains.
            )
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self._child.pid, 19)

    def ask(self, message: object, abandoned: threading.Event) -> tuple[Any, Exception | None]:
        deadline = time.monotonic() + self._settings.max_fit_seconds
        try:
            self._connection.send(message)
            while not self._connection.poll(_WATCH_SECONDS):
                if abandoned.is_set():
                    raise BusyError(*STOPPING)
                self._check_limits(deadline)
            return self._connection.recv()
        except EOFError, OSError:
            self.kill()
            raise BusyError(
                "process_died",
                f"The process doing the work died (status {self._child.returncode}), perhaps "
                "for lack of memory. Try again, with less data if it happens again.",
            ) from None

    def _check_limits(self, deadline: float) -> None:
        cure = "Use less data or a cheaper method"
        if time.monotonic() > deadline:
            raise LimitError(
                "fit_seconds_limit",
                f"The work was stopped after {self._settings.max_fit_seconds:g} seconds. "
                f"{cure}, or raise SEPARATRIX_MAX_FIT_SECONDS.",
            )
        self._settings.check("max_fit_bytes", self.memory(), "bytes of memory", cure)

    def memory(self) -> int:
        import psutil

        try:
            return psutil.Process(self._child.pid).memory_info().rss
        except psutil.NoSuchProcess:
            return 0

    def is_alive(self) -> bool:
        return self._child.poll() is None

    def kill(self) -> None:
        with self._child:
            self._child.kill()
        self._connection.close()
