import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from separatrix_service.errors import NotFoundError
from separatrix_service.store import ModelCache

pytestmark = pytest.mark.parametrize("store", ["folder"], indirect=True)


def commit(store, name, value=0):
    store.commit(name, {"value": value, "bulk": np.zeros(100_000, np.uint8)}, {}, activate=True)


def build(name, version, payload):
    return name, version, payload["value"]


def test_the_cache_follows_the_store(store):
    cache = ModelCache(store, build, 10**9)
    commit(store, "m", "first")
    assert cache.peek("m") is None
    assert cache.get("m") is cache.peek("m@1")
    commit(store, "m", "second")
    assert cache.get("m") == ("m", 2, "second")
    store.delete("m")
    with pytest.raises(NotFoundError):
        cache.peek("m@1")
    shutil.rmtree(store.root / "m")
    commit(store, "m", "namesake")
    assert cache.get("m") == ("m", 1, "namesake")


def test_a_stampede_loads_once(store):
    built = []

    def slow_build(*args):
        built.append(args)
        time.sleep(0.05)
        return object()

    commit(store, "m")
    with ThreadPoolExecutor(8) as threads:
        models = set(threads.map(ModelCache(store, slow_build, 10**9).get, ["m", "m@1"] * 4))
    assert len(models) == len(built) == 1


@pytest.mark.parametrize(("max_bytes", "kept"), [(500_000, "ac"), (1, "c")])
def test_the_least_recently_used_make_room(store, max_bytes, kept):
    cache = ModelCache(store, build, max_bytes)
    for name in "abc":
        commit(store, name)
    for name in "abac":
        cache.get(name)
    assert "".join(name for name in "abc" if cache.peek(name)) == kept


def test_retraining_does_not_pile_up_old_versions(store):
    cache = ModelCache(store, build, 10**9)
    for _ in range(12):
        commit(store, "m")
        cache.get("m")
    assert [number for number in range(1, 13) if not cache.peek(f"m@{number}")] == [1, 2, 3, 4]
