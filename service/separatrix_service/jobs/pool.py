"""A bounded pool of processes. Unlike the standard ones, it can kill one call and spare others."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from separatrix import LimitError
from separatrix_service.errors import BusyError
from separatrix_service.estimate import Cost, OutgrownError
from separatrix_service.jobs.budget import POLL_SECONDS, WAIT_SECONDS, Budget, Hold, Use, no_room
from separatrix_service.jobs.process import Process
from separatrix_service.limits import MIB
from separatrix_service.settings import Settings

BRIEF_SECONDS = 1.5
WARM_SECONDS = 120
STOPPING = ("shutting_down", "The server is shutting down. Send the request again.")
_WARM_BYTES = 320 * MIB  # A process that keeps more when its work is done is not kept.
_BRIEF_QUEUE = 1_000
_PATIENCE = 3  # Brief work is moved once it has taken this many times its allowance.
_CURE = "Use less data or a cheaper method"


class Call:
    """It is either abandoned or allowed to commit, whichever is asked first."""

    future: Future[Any]

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        """Whose slot it takes."""
        self._fate: dict[None, str] = {}

    @property
    def fate(self) -> str | None:
        return self._fate.get(None)

    def settle(self, fate: str) -> bool:
        return self._fate.setdefault(None, fate) == fate

    def abandon(self) -> bool:
        """Leave the queue, or have the process killed; unless it is too late."""
        self.future.cancel()
        return self.settle("abandoned")


class Pool:
    """Each running call has a slot, and a thread here that watches its process.

    A pool with a `longer` one is for brief work. A call that proves long carries on in a slot of
    that pool; if none is free, it ends with `OutgrownError`, to be queued there.
    """

    def __init__(
        self, settings: Settings, budget: Budget, use: Use, running: int, longer: Pool | None = None
    ) -> None:
        self._settings, self._budget, self._use, self._longer = settings, budget, use, longer
        self._running, self._slots = running, threading.Semaphore(running)
        self._room = running + (_BRIEF_QUEUE if longer else settings.max_queued_fits)
        threads = running + (longer._running if longer else 0)
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix=use)
        self._calls: set[Call] = set()
        self._warm: dict[Process, threading.Timer] = {}
        self._lock = threading.Lock()

    def check_room(self) -> None:
        if len(self._calls) >= self._room:
            raise BusyError(
                "queue_full",
                f"{len(self._calls)} {self._use} are running or waiting. Try again shortly, "
                "or raise SEPARATRIX_MAX_QUEUED_FITS.",
            )

    def submit(self, function: Callable[..., Any], *args: Any) -> Call:
        self.check_room()
        call = Call(self)
        call.future = self._threads.submit(self._run, call, (function, *args))
        self._calls.add(call)
        call.future.add_done_callback(lambda _: self._calls.discard(call))
        return call

    def close(self) -> None:
        """End every call that has not begun to commit with a `BusyError`, and every process."""
        for call in list(self._calls):
            call.settle("abandoned")
        self._threads.shutdown()
        while process := self._take_warm():
            process.kill()

    def _run(self, call: Call, message: object) -> Any:
        while not self._slots.acquire(timeout=POLL_SECONDS):
            self._check(call, 0, 0)
        process = None
        try:
            self._check(call, 0, 0)
            process = self._take_warm() or Process(self._settings)
            with Hold(self._budget, self._use) as hold:
                process.send(message)
                result, error = self._watch(call, process, hold)
            self._keep_warm(process)
        except BaseException as failure:
            if process:
                process.kill()
            if isinstance(failure, EOFError | OSError):
                raise _died(call) from None
            raise
        finally:
            call.pool._calls.discard(call)
            call.pool._slots.release()
        if error:
            raise error
        return result

    def _watch(self, call: Call, process: Process, hold: Hold) -> tuple[Any, Exception | None]:
        """Answer the process's questions, and hold it to its limits until it may commit."""
        started = time.monotonic()
        while True:
            while not process.has_spoken(2 * POLL_SECONDS):
                if call.fate != "committing":
                    self._check(call, time.monotonic() - started, process.memory())
            match process.receive():
                case "done", outcome:
                    return outcome
                case "reserve", cost:
                    self._check(call, 0, cost.bytes)
                    if cost.seconds > BRIEF_SECONDS:
                        self._lengthen(call, cost)
                    started += self._reserve(call, hold, cost.bytes)
                case "commit", _ if not call.settle("committing"):
                    raise BusyError(*STOPPING)
            process.send(None)

    def _reserve(self, call: Call, hold: Hold, size: float) -> float:
        """The seconds spent waiting for room. A fit waits as it would in the queue."""
        asked = time.monotonic()
        while not hold.grow(size):
            hold.set(0)  # Or two that wait could each hold what the other needs.
            self._check(call, 0, 0)
            if self._use != "fits" and time.monotonic() > asked + WAIT_SECONDS:
                raise no_room()
            time.sleep(POLL_SECONDS)
        return time.monotonic() - asked

    def _check(self, call: Call, seconds: float, memory: float) -> None:
        if call.fate == "abandoned":
            raise BusyError(*STOPPING)
        if seconds > (most := self._settings.max_fit_seconds):
            raise LimitError(
                "fit_seconds_limit",
                f"The work was stopped after {most:g} seconds. "
                f"{_CURE}, or raise SEPARATRIX_MAX_FIT_SECONDS.",
            )
        if memory > (most := self._budget.most_for_one):
            raise LimitError(
                "fit_bytes_limit",
                f"The work needs about {memory / MIB:,.0f} MiB, and may have {most / MIB:,.0f}. "
                f"{_CURE}, or raise SEPARATRIX_MAX_FIT_BYTES and the server's memory.",
            )
        if seconds > _PATIENCE * BRIEF_SECONDS:
            self._lengthen(call, Cost(seconds, memory))

    def _lengthen(self, call: Call, cost: Cost) -> None:
        if longer := call.pool._longer:
            if not longer._slots.acquire(blocking=False):
                raise OutgrownError(cost)
            longer._calls.add(call)
            call.pool = longer
            self._slots.release()

    def _take_warm(self) -> Process | None:
        with self._lock:
            while self._warm:
                process, timer = self._warm.popitem()
                timer.cancel()
                if not process.has_spoken(0):  # An idle one speaks only by dying.
                    return process
                process.kill()
        return None

    def _keep_warm(self, process: Process) -> None:
        delay = WARM_SECONDS if process.memory() < _WARM_BYTES else 0
        with self._lock:
            timer = self._warm[process] = threading.Timer(delay, self._retire, [process])
            timer.daemon = True
            timer.start()

    def _retire(self, process: Process) -> None:
        with self._lock:
            if self._warm.get(process) is threading.current_thread():
                del self._warm[process]
                process.kill()


def _died(call: Call) -> BusyError:
    cure = "Try again, with less data if it happens again"
    if call.fate == "committing":
        cure = "It was storing its version, so look at the model's versions before you try again"
    return BusyError(
        "process_died", f"The process doing the work died, perhaps for lack of memory. {cure}."
    )
