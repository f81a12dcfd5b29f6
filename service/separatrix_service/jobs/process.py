"""The server's end of another process."""

import atexit
import copyreg
import os
import pickle
import select
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any, ClassVar

lazy import joblib
lazy import psutil

from separatrix_service.jobs.child import kept_version
from separatrix_service.settings import Settings
from separatrix_service.store import Store
from separatrix_service.versions import Version

BLAS_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Against a core that is busy scoring, this leaves a fit a quarter of the time.
NICENESS = 5
_KEPT_VERSIONS = 4


class ForkServer:
    """Has the libraries loaded, so that a process starts in milliseconds. It runs no work."""

    _running: ClassVar[ForkServer | None] = None
    _lock = threading.Lock()

    @classmethod
    def running(cls, settings: Settings) -> ForkServer:
        with cls._lock:
            if cls._running and cls._running._process.poll() is not None:
                cls._running.close()
            cls._running = cls._running or cls(settings)
            return cls._running

    def __init__(self, settings: Settings) -> None:
        # One core is left for scoring. joblib's count respects a container's quota.
        threads = max(1, (joblib.cpu_count() - 1) // settings.max_running_fits)
        self.variables = dict.fromkeys(BLAS_THREAD_VARIABLES, str(threads)) | {
            "PYTHONPATH": os.pathsep.join(sys.path),
            # Arrow sizes its pool by this one. Its threads do not spin, and they yield to scoring.
            "OMP_NUM_THREADS": str(joblib.cpu_count()),
        }
        self.requests, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {kept_version.__module__} import main; main()"],
                stdin=theirs.fileno(),
                env=os.environ | self.variables,
                process_group=0,  # Ctrl-C is for the server, which then drains.
            )
        with suppress(OSError):
            niceness = os.getpriority(os.PRIO_PROCESS, 0) + NICENESS
            os.setpriority(os.PRIO_PROCESS, self._process.pid, niceness)
        atexit.register(self.close)

    def close(self) -> None:
        ForkServer._running = None
        self.requests.close()
        with self._process:
            self._process.kill()


class Process:
    """If it has died, its methods raise `EOFError` or `OSError`."""

    def __init__(self, settings: Settings) -> None:
        server = ForkServer.running(settings)
        self._socket, theirs = socket.socketpair()
        self._channel = self._socket.makefile("rwb")
        lifeline, self._lifeline = os.pipe()
        self._child: Any = None
        self._slots: dict[int, Version] = {}
        self._sent = 0
        try:
            with theirs, open(lifeline):  # noqa: PTH123
                socket.send_fds(server.requests, [b"."], [theirs.fileno(), lifeline])
            with suppress(psutil.NoSuchProcess):
                self._child = psutil.Process(*self.receive())
            self.send(os.environ | server.variables)
        except BaseException:
            self.kill()
            raise

    def send(self, message: object) -> None:
        """Large bytes and arrays go straight to the socket, uncopied and without the GIL."""
        pickler = pickle.Pickler(self._channel, pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = copyreg.dispatch_table | {
            Version: self._reduce_version,
            Store: lambda store: (Store, (store.root,)),
        }
        pickler.dump(message)
        self._channel.flush()

    def has_spoken(self, seconds: float) -> bool:
        (poll := select.poll()).register(self._socket, select.POLLIN)
        return bool(poll.poll(1000 * seconds))

    def receive(self) -> Any:
        try:
            return pickle.load(self._channel)
        except pickle.UnpicklingError:
            raise EOFError from None

    def memory(self) -> int:
        try:
            return self._child.memory_info().rss
        except psutil.NoSuchProcess:
            return 0

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._child and self._child.kill()
        with suppress(OSError), self._socket, open(self._lifeline, "wb"):  # noqa: PTH123
            self._channel.close()

    def _reduce_version(self, version: Version) -> tuple[Any, ...]:
        for slot, kept in self._slots.items():
            if kept is version:
                return kept_version, (slot, None)
        self._sent += 1
        self._slots[slot := self._sent % _KEPT_VERSIONS] = version
        return kept_version, (slot, (version.name, version.number, version.payload()))
