import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import pytest

from separatrix_service.errors import ConflictError, NotFoundError
from separatrix_service.jobs import JobBook
from separatrix_service.store import ChangedError, check


def test_bytes_are_kept_listed_moved_and_deleted(store):
    backend, large = store.backend, bytes(range(256)) * 30_000
    assert (backend.get("a/x"), backend.stamp("a/x"), backend.files("a")) == (None, None, {})
    for key, content in {"a/x": large, "a/y": b"", "ab/y": b"3"}.items():
        backend.put(key, content)
    assert pickle.loads(pickle.dumps(backend)).get("a/x") == (large, backend.stamp("a/x"))
    assert backend.folders().keys() == {"a", "ab"}
    assert backend.folders(having="x") == {"a": backend.stamp("a/x")}
    backend.move("a/x", "a/z")
    for _ in range(2):
        backend.delete("a/y")
    assert backend.files("a").keys() - {".lock"} == {"z"}


def test_one_of_racing_conditional_writes_wins(store):
    def write(attempt):
        with suppress(ChangedError):
            store.backend.put("a/x", content := b"%d" % attempt, replacing=stamp)
            return content

    with ThreadPoolExecutor(6) as threads:
        for turn in range(5):
            stamp = store.backend.stamp("a/x")
            (winner,) = filter(None, threads.map(write, range(6 * turn, 6 * turn + 6)))
            assert store.backend.get("a/x").content == winner


def test_without_any_lock_racing_writers_still_lose_nothing(store, monkeypatch):
    """As when a lease on a bucket lapses."""
    monkeypatch.setattr("separatrix_service.store.history.History.locked", lambda _: nullcontext())
    start = threading.Barrier(4)

    def commit(mark):
        start.wait()
        with suppress(ChangedError):
            return store.commit("m", {"mark": mark}, {}, activate=True)["version"], mark

    with ThreadPoolExecutor(4) as threads:
        made = list(filter(None, threads.map(commit, range(40))))
    assert made
    assert store.numbers("m") == sorted(number for number, _ in made)
    assert all(store.load(f"m@{number}")[1]["mark"] == mark for number, mark in made)
    assert not any(outcome.faults for outcome in check(store))


def test_jobs_are_followed_cancelled_and_pruned_from_anywhere(store, monkeypatch):
    here, elsewhere = JobBook(store.root), JobBook(store.root)
    with here.open("m") as first, here.open("m") as second, here.open("m") as lost:
        here.change(first.id, status="running", cancellable=False)
        with pytest.raises(ConflictError, match="too late"):
            elsewhere.cancel(first.id)
        elsewhere.cancel(second.id)
        assert here.change(second.id, status="running").status == "cancelled"
        assert elsewhere.get(lost.id).status == "queued"
    assert elsewhere.get(lost.id).error["code"] == "job_lost"
    monkeypatch.setattr("separatrix_service.jobs.records.KEPT_SECONDS", -5)
    with elsewhere.open("m"), pytest.raises(NotFoundError):
        here.get(first.id)
