"""The server's way to run heavy work: awaited, or in the background as a job."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from separatrix import SeparatrixError
from separatrix_service.errors import BusyError
from separatrix_service.jobs.child import run_as_job
from separatrix_service.jobs.pool import STOPPING, Call, Pool
from separatrix_service.jobs.records import Job, JobBook
from separatrix_service.logs import log
from separatrix_service.settings import Settings
from separatrix_service.store import Store

_CANCEL_SECONDS = 0.2


class Runner:
    """Runs top-level functions, whose arguments and results are pickled, in other processes.

    Making one starts nothing. A function's own `SeparatrixError` arrives intact. A full queue or
    a dead process raises `BusyError`; too much time or memory raises `LimitError`. Bulky input
    is best passed as a path in `Store.scratch()`.
    """

    def __init__(self, settings: Settings) -> None:
        self.jobs = JobBook(Store(settings.store).root)
        self._drain_seconds = settings.drain_seconds
        self._fits = Pool(settings, settings.max_running_fits, "fits")
        self._reports = Pool(settings, 1, "reports")
        self._followers: set[asyncio.Task[None]] = set()
        self._closing = False

    def check_room(self) -> None:
        """Refuse now a fit that would be refused after its upload."""
        self._open(self._fits).check_room()

    async def run[Result](self, function: Callable[..., Result], *args: Any) -> Result:
        """Await `function(*args)`. Cancelling the wait kills its process."""
        return await _outcome(self._open(self._fits).submit(function, *args))

    async def run_brief[Result](self, function: Callable[..., Result], *args: Any) -> Result:
        """As `run`, in a queue of its own, for work such as a report that no fit should delay."""
        return await _outcome(self._open(self._reports).submit(function, *args))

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
        for pool in (self._fits, self._reports):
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
    try:
        return await asyncio.wrap_future(call.future)
    finally:
        call.abandon()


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
