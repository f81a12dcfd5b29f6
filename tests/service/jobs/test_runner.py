import asyncio
import os
import time
from contextlib import ExitStack
from math import inf

import psutil
import pytest

from separatrix import LimitError
from separatrix_service.errors import BusyError, ConflictError, DiskFullError, NotFoundError
from separatrix_service.estimate import Cost
from separatrix_service.jobs import JobBook, Runner, pool
from separatrix_service.logs import RemoteError
from separatrix_service.settings import Settings
from separatrix_service.store import Store
from tests.server import eventually
from tests.service.jobs import work

pytestmark = pytest.mark.anyio
LONG = Cost(seconds=60)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def start(tmp_path):
    runners = []

    def start(**settings):
        runners.append(Runner(Settings(store=tmp_path, **{"drain_seconds": 0} | settings)))
        return runners[-1]

    yield start
    for runner in runners:
        await runner.close()


async def until(condition):
    return await asyncio.to_thread(eventually, condition)


async def test_a_process_is_polite_stays_warm_and_then_retires(start, monkeypatch):
    runner = start()
    pid = await runner.fit(LONG, os.getpid)
    assert psutil.Process(pid).nice() == psutil.Process().nice() + 5
    with pytest.raises(DiskFullError, match="No room") as raised:
        await runner.fit(LONG, work.fail, DiskFullError("disk_full", "No room."))
    assert raised.value.code == "disk_full"
    with pytest.raises(RemoteError, match="KeyError") as raised:
        await runner.fit(LONG, work.fail, KeyError("a secret cell"))
    assert "secret" not in str(raised.value)
    monkeypatch.setattr(pool, "WARM_SECONDS", 0.01)
    assert await runner.fit(LONG, os.getpid) == pid != os.getpid()
    await until(lambda: not psutil.pid_exists(pid))


async def test_death_time_and_memory_each_give_their_error(start):
    runner = start(max_fit_bytes=200 * 2**20)
    with pytest.raises(BusyError, match="died"):
        await runner.fit(LONG, os._exit, 3)
    with pytest.raises(LimitError, match="SEPARATRIX_MAX_FIT_BYTES"):
        await runner.fit(LONG, work.hoard, 300 * 2**20)
    with pytest.raises(LimitError, match="SEPARATRIX_MAX_FIT_SECONDS"):
        await start(max_fit_seconds=0.1).fit(LONG, time.sleep, 60)
    assert await runner.fit(LONG, abs, -1) == 1


async def test_work_moves_to_the_place_that_its_claims_call_for(start):
    runner = start()
    assert await runner.ask(Cost(), work.claiming, Cost(0.001)) == os.getpid()
    assert await runner.ask(Cost(), work.claiming, Cost(0.1)) == os.getpid()
    runner.loop_used = inf
    brief = await runner.ask(Cost(), work.claiming, Cost(0.1))
    long = await runner.ask_apart(Cost(), work.claiming, Cost(9))
    assert os.getpid() != brief == long  # It carried on where it was, since a slot was free.
    holding = asyncio.create_task(runner.ask(LONG, time.sleep, 0.5))
    await until(lambda: not runner._questions._slots._value)
    assert await runner.ask_apart(Cost(), work.claiming, Cost(9)) not in (os.getpid(), brief)
    assert holding.done()
    with pytest.raises(LimitError, match="MAX_FIT_BYTES"):
        await runner.ask(Cost(), work.claiming, Cost(0, 2**50))


async def test_a_fit_that_was_judged_brief_is_bounded_like_any_other(start, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_PATIENCE", 0.1)
    runner, go = start(max_fit_seconds=2), tmp_path / "go"
    dear = [runner.fit(Cost(), work.commit_between, tmp_path, go, go) for _ in range(2)]
    ending = asyncio.gather(*dear, return_exceptions=True)
    await until(lambda: len(runner._fits._calls) == 2)
    monkeypatch.undo()
    assert await runner.fit(Cost(), abs, -1) == 1
    assert [error.code for error in await ending] == ["fit_seconds_limit"] * 2
    go.touch()
    assert Store(tmp_path).models().total == 0


@pytest.mark.parametrize("has_committed", [False, True])
async def test_a_request_given_up_stores_nothing_or_succeeds(start, tmp_path, has_committed):
    runner, before, after = start(), tmp_path / "before", tmp_path / "after"
    waiting = asyncio.create_task(runner.fit(LONG, work.commit_between, tmp_path, before, after))
    await until(lambda: runner._fits._calls)
    if has_committed:
        before.touch()
        await until(lambda: Store(tmp_path).models().total)
    waiting.cancel()
    await asyncio.sleep(0)
    before.touch()
    after.touch()
    await asyncio.wait([waiting])
    await until(lambda: not runner._fits._calls)
    assert (not waiting.cancelled()) == bool(Store(tmp_path).models().total) == has_committed


async def test_a_full_queue_refuses_fits_but_not_reports(start):
    runner = start(max_running_fits=1, max_queued_fits=1)
    await runner.submit(time.sleep, 60, model="m")
    queued = await runner.submit(time.sleep, 60, model="m")
    with pytest.raises(BusyError, match="2 fits"):
        await runner.fit(LONG, abs, -1)
    assert await runner.ask_apart(LONG, abs, -1) == 1
    runner.jobs.cancel(queued.id)
    await until(lambda: len(runner._fits._calls) == 1)
    runner.check_room()


async def test_a_job_is_followed_through_its_file(start, tmp_path):
    runner, elsewhere, store, outcomes = start(), JobBook(tmp_path), Store(tmp_path), []
    before, after = tmp_path / "before", tmp_path / "after"
    with ExitStack() as resources:
        upload = resources.enter_context(store.scratch())
        arguments = work.commit_between, tmp_path, before, after
        job = await runner.submit(
            *arguments, model="m", resources=resources, on_finish=outcomes.append
        )
    await until(lambda: elsewhere.get(job.id).progress == 0.5)
    assert upload.exists()
    before.touch()
    await until(lambda: store.models().total)
    with pytest.raises(ConflictError, match="too late"):
        elsewhere.cancel(job.id)
    after.touch()
    assert await until(lambda: outcomes) == ["succeeded"]
    assert elsewhere.get(job.id).result == store.card("m@1")
    await until(lambda: not upload.exists())


async def test_a_cancelled_job_cannot_commit_even_before_it_is_killed(start, tmp_path):
    runner, go, outcomes = start(), tmp_path / "go", []
    arguments = work.commit_between, tmp_path, go, go
    job = await runner.submit(*arguments, model="m", on_finish=outcomes.append)
    await until(lambda: runner.jobs.get(job.id).stage)
    assert JobBook(tmp_path).cancel(job.id).status == "cancelled"
    go.touch()
    eventually(lambda: not runner._fits._calls)  # The blocked loop cannot kill the process.
    assert await until(lambda: outcomes) == ["cancelled"]
    assert Store(tmp_path).models().total == 0


async def test_cancelling_kills_the_process(start, tmp_path):
    runner, never = start(), tmp_path / "never"
    job = await runner.submit(work.commit_between, tmp_path, never, never, model="m")
    pid = int((await until(lambda: runner.jobs.get(job.id).stage)).split()[-1])
    assert runner.jobs.cancel(job.id).status == "cancelled"
    await until(lambda: not psutil.pid_exists(pid))


@pytest.mark.parametrize(("drain", "work", "status"), [(30, 0.1, "succeeded"), (0, 60, "failed")])
async def test_closing_drains_for_a_while(start, drain, work, status):
    runner = start(drain_seconds=drain, max_running_fits=1)
    jobs = [await runner.submit(time.sleep, work, model="m") for _ in range(2)]
    await runner.close()
    assert [runner.jobs.get(job.id).status for job in jobs] == [status] * 2
    with pytest.raises(BusyError, match="shutting down"):
        await runner.fit(LONG, abs, -1)


def test_a_job_without_a_runner_has_failed_and_is_pruned_later(tmp_path):
    book = JobBook(tmp_path)
    with book.open("m") as lost:
        assert book.get(lost.id).status == "queued"
    assert book.get(lost.id).error["code"] == "job_lost"
    with book.open("m") as alive:
        for path in (tmp_path / ".jobs").iterdir():
            os.utime(path, (0, 0))
        with JobBook(tmp_path).open("m"):
            assert book.get(alive.id).status == "queued"
    with pytest.raises(NotFoundError):
        book.get(lost.id)
