"""Where work runs, which its estimate decides: on the event loop, in a thread or in a process."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from time import monotonic
from typing import Any

from separatrix import SeparatrixError
from separatrix_service.errors import BusyError
from separatrix_service.estimate import Allowance, Cost, OutgrownError, spending
from separatrix_service.jobs.budget import Budget, Hold
from separatrix_service.jobs.child import run_as_job
from separatrix_service.jobs.pool import BRIEF_SECONDS, STOPPING, Call, Pool
from separatrix_service.jobs.records import Job, JobBook
from separatrix_service.limits import MIB
from separatrix_service.logs import log
from separatrix_service.settings import Settings
from separatrix_service.store import Store

ON_LOOP = Cost(0.002, 16 * MIB)
IN_THREAD = Cost(0.01, 32 * MIB)
IN_IDLE_THREAD = Cost(0.15, 256 * MIB)
"""A thread takes turns with the loop, so this much is done in one only while the loop is idle."""
_IDLE_SECONDS = 0.2
_CANCEL_SECONDS = 0.2


class Runner:
    """Runs top-level functions whose arguments and results can be pickled.

    Making one starts nothing. A function's own `SeparatrixError` arrives intact. A full queue or
    a dead process raises `BusyError`; too much time or memory raises `LimitError`.
    """

    def __init__(self, settings: Settings) -> None:
        self.jobs = JobBook(Store(settings.store).root)
        self.budget = budget = Budget(settings)
        self.loop_used = 0.0
        """When the event loop last did work of its own."""
        self._drain_seconds = settings.drain_seconds
        # Brief work has processes of its own, so that it never waits behind long work.
        self._fits = Pool(settings, budget, "fits", settings.max_running_fits)
        self._brief_fits = Pool(settings, budget, "fits", 2, self._fits)
        self._questions = Pool(settings, budget, "questions", 1)
        self._brief_questions = Pool(settings, budget, "questions", 2, self._questions)
        self._threads = ThreadPoolExecutor(3, thread_name_prefix="scoring")
        self._idle_thread_is_free = True
        self._followers: set[asyncio.Task[None]] = set()
        self._closing = False

    def check_room(self) -> None:
        """Refuse now a fit that would be refused after its upload."""
        self._open(self._fits).check_room()

    async def fit[Result](self, cost: Cost, function: Callable[..., Result], *args: Any) -> Result:
        """Work that stores a version. It always has a process, which alone can be stopped."""
        return await self._in_process(self._brief_fits, self._fits, cost, function, *args)

    async def ask[Result](self, cost: Cost, function: Callable[..., Result], *args: Any) -> Result:
        """Work that only reads. `cost` is what is known so far; the function claims for itself."""
        while most := self._thread_for(cost):
            with ExitStack() as held:
                if most is IN_IDLE_THREAD:
                    if not held.enter_context(Hold(self.budget, "questions")).grow(most.bytes):
                        break
                    self._idle_thread_is_free = False
                    held.callback(setattr, self, "_idle_thread_is_free", True)
                try:
                    work = self._threads.submit(spending, Allowance(most), function, *args)
                    return await asyncio.wrap_future(work)
                except OutgrownError as outgrown:
                    (cost,) = outgrown.args
        return await self.ask_apart(cost, function, *args)

    async def ask_apart[Result](
        self, cost: Cost, function: Callable[..., Result], *args: Any
    ) -> Result:
        """The same, never in a thread: for work that does not claim all that it spends."""
        return await self._in_process(self._brief_questions, self._questions, cost, function, *args)

    def _thread_for(self, cost: Cost) -> Cost | None:
        is_idle = self._idle_thread_is_free and monotonic() > self.loop_used + _IDLE_SECONDS
        if cost.within(IN_THREAD):
            return IN_THREAD
        return IN_IDLE_THREAD if is_idle and cost.within(IN_IDLE_THREAD) else None

    async def _in_process(self, brief: Pool, long: Pool, cost: Cost, *call: Any) -> Any:
        if cost.seconds <= BRIEF_SECONDS:
            with suppress(OutgrownError):
                return await _outcome(self._open(brief).submit(*call))
        return await _outcome(self._open(long).submit(*call))

    async def submit(
        self,
        function: Callable[..., Any],
        *args: Any,
        model: str,
        resources: ExitStack | None = None,
        on_finish: Callable[[str], None] | None = None,
    ) -> Job:
        """Start `function(*args)` as a job, whose `result` will be the JSON-able return value.

        An accepted job takes over what `resources` holds, such as a scratch folder, and releases
        it at its end. Then `on_finish` gets "succeeded", "failed" or "cancelled".
        """
        self.check_room()
        with ExitStack() as held:
            job = await asyncio.to_thread(held.enter_context, self.jobs.open(model))
            call = self._open(self._fits).submit(run_as_job, self.jobs, job.id, function, *args)
            if resources:
                held.push(resources.pop_all())
            follower = asyncio.create_task(self._follow(job.id, call, held.pop_all(), on_finish))
        self._followers.add(follower)
        follower.add_done_callback(self._followers.discard)
        return job

    async def close(self) -> None:
        """Give jobs time to finish, then end every process. Call it when the app shuts down."""
        self._closing = True
        if self._followers:
            await asyncio.wait(self._followers, timeout=self._drain_seconds)
        for pool in (self._brief_fits, self._fits, self._brief_questions, self._questions):
            await asyncio.to_thread(pool.close)
        await asyncio.gather(*self._followers)

    def _open(self, pool: Pool) -> Pool:
        if self._closing:
            raise BusyError(*STOPPING)
        return pool

    async def _follow(
        self, job_id: str, call: Call, held: ExitStack, on_finish: Callable[[str], None] | None
    ) -> None:
        """Record how a job ends. If even that fails, releasing `held` marks it as lost."""
        status = "failed"
        ending = asyncio.create_task(_ending(call))
        with suppress(SeparatrixError):
            try:
                # Any replica may cancel it, and the file is all that they share.
                while not ending.done() and not await asyncio.to_thread(self._has_ended, job_id):
                    await asyncio.wait([ending], timeout=_CANCEL_SECONDS)
            finally:
                ending.cancel()
                call.abandon()
            fields = ending.result() if ending.done() else {}
            job = await asyncio.to_thread(self.jobs.change, job_id, cancellable=False, **fields)
            status = job.status
        with suppress(SeparatrixError):
            await asyncio.to_thread(held.close)
        log.info("job", extra={"fields": {"job": job_id, "status": status}})
        if on_finish:
            on_finish(status)

    def _has_ended(self, job_id: str) -> bool:
        with suppress(BusyError):  # The store is out of reach for now.
            return self.jobs.get(job_id).finished
        return False


async def _outcome(call: Call) -> Any:
    """Cancelling the wait kills the process; but a version that is being stored is reported."""
    try:
        return await asyncio.wrap_future(call.future)
    except asyncio.CancelledError:
        if call.abandon():
            raise
        return await asyncio.wrap_future(call.future)


async def _ending(call: Call) -> dict[str, Any]:
    """The fields of a job that say how its call ended."""
    try:
        result = await _outcome(call)
    except SeparatrixError as error:
        return {"status": "failed", "error": {"code": error.code, "detail": error.message}}
    except Exception:
        log.exception("job failed unexpectedly")
        detail = "The job failed unexpectedly. The server's log says where."
        return {"status": "failed", "error": {"code": "internal_error", "detail": detail}}
    return {"status": "succeeded", "progress": 1.0, "stage": None, "result": result}
