import errno
import io
import json
import os
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

from separatrix import Notice, SeparatrixError
from separatrix_service.errors import ConflictError, DiskFullError, NotFoundError
from separatrix_service.store import Origin, Store, folder, state
from separatrix_service.store import store as store_module


def commit(store, name="m", value=0, activate=True, **more):
    payload = {"value": value, "array": np.arange(50.0)}
    return store.commit(name, payload, {"value": value}, activate=activate, origin=Origin(**more))[
        "version"
    ]


def flip_bit(store, key, position):
    content = bytearray(store.backend.get(key).content)
    content[position] ^= 1
    store.backend.put(key, bytes(content))


in_a_folder = pytest.mark.parametrize("store", ["folder"], indirect=True)


def test_a_version_is_read_back_by_another_store_and_by_plain_joblib(store):
    assert commit(store, value=7) == 1
    version, payload = Store(store.root).load("m")
    assert (str(version), payload["value"], payload["array"].sum()) == ("m@1", 7, 1225)
    assert store.card("m").keys() == {"name", "version", "created", "value"}
    assert (
        joblib.load(io.BytesIO(store.backend.get("m/v1.joblib").content))["format"] == state.FORMAT
    )


def test_activation_and_pinning(store):
    commit(store, activate=False)
    with pytest.raises(NotFoundError, match="m@1"):
        store.resolve("m")
    commit(store)
    commit(store, activate=False)
    assert [store.resolve(ref).number for ref in ("m", "m@1", "m@3")] == [2, 1, 3]
    assert [card["active"] for card in store.versions("m").items] == [False, True, False]
    with pytest.raises(NotFoundError, match="no version 9"):
        store.activate("m", 9)


@in_a_folder
def test_every_change_is_seen_even_if_the_clock_stands_still(store, monkeypatch):
    def stop_the_clock(path):
        os.utime(path, (43_200, 43_200))

    monkeypatch.setattr(folder, "sync", stop_the_clock)
    for turn in range(5):
        first = commit(store)
        assert store.resolve("m").number == first == 2 * turn + 1
        commit(store)
        for number in [first, first + 1, first + 1, first, first]:
            store.activate("m", number)
            assert store.resolve("m").number == number
        store.delete("m")


def test_deleting_frees_files_but_never_numbers(store):
    commit(store)
    commit(store)
    with pytest.raises(ConflictError, match="is active"):
        store.delete("m@2")
    store.delete("m@1")
    assert store.history("m").parts() == {2: {"joblib", "card.json"}}
    store.delete("m")
    assert store.models() == ([], 0)
    assert not store.history("m").parts()
    with pytest.raises(NotFoundError):
        store.card("m@2")
    assert commit(store, "M") == 3


@pytest.mark.parametrize("name", ["", "..", "../m", "a/b", ".jobs", "m\n", "é", "m@1", "x" * 101])
@in_a_folder
def test_names_stay_inside_the_store(store, name):
    with pytest.raises(SeparatrixError, match="not a model name"):
        commit(store, name)
    assert not list(store.root.parent.rglob("*.joblib"))


def test_names_may_not_differ_only_in_case(store):
    commit(store, "Iris")
    with pytest.raises(ConflictError, match="only in case"):
        commit(store, "iris")
    with pytest.raises(NotFoundError):
        store.resolve("iris")


@pytest.mark.parametrize("value", [Notice("a", "b"), OrderedDict(), np.array([None]), [{1: len}]])
@in_a_folder
def test_only_plain_data_is_stored(store, value):
    with pytest.raises(TypeError, match=r"payload\.value"):
        commit(store, value=value)


def test_an_idempotency_key_makes_one_version(store):
    assert store.repeated("m", "key", "rows") is None
    with ThreadPoolExecutor(4) as threads:
        keyed = {"idempotency_key": "key", "fingerprint": "rows"}
        results = list(threads.map(lambda _: commit(store, **keyed), range(4)))
    assert results == [1] * 4
    assert store.repeated("m", "key", "rows") == 1
    with pytest.raises(ConflictError, match="different request"):
        commit(store, idempotency_key="key", fingerprint="other rows")


def test_racing_updates_all_count(store):
    def add_one(_):
        with store.updating("m"):
            version, payload = store.load("m")
            commit(store, value=payload["value"] + 1, replacing=version.number)

    commit(store)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_one, range(20)))
    assert store.card("m")["value"] == 20
    with pytest.raises(ConflictError, match="stopped being active"):
        commit(store, replacing=1)


def test_pages_do_not_touch_payloads(store):
    for name in "cabaa":
        commit(store, name)
    for key in ("a/v2.joblib", "b/v1.joblib"):
        store.backend.delete(key)
    cards, total = store.models(offset=1, limit=1)
    assert ([card["name"] for card in cards], total) == (["b"], 3)
    cards, total = store.versions("a", offset=1)
    assert ([card["version"] for card in cards], total) == ([2, 3], 3)


def test_damage_takes_down_one_version(store):
    for _ in range(3):
        commit(store)
    flip_bit(store, "m/v1.joblib", -20)
    flip_bit(store, "m/v2.card.json", -2)
    for attempt in (lambda: store.load("m@1"), lambda: store.activate("m", 1)):
        with pytest.raises(ConflictError, match="m@1 is damaged"):
            attempt()
    assert ["error" in card for card in store.versions("m").items] == [False, True, False]
    assert store.load("m")[0].number == 3


@in_a_folder
def test_any_flipped_bit_in_a_state_file_is_refused_or_harmless(store):
    commit(store)
    path = store.root / "m/state.json"
    intact, refused = store.history("m").read(), 0
    for position in range(size := path.stat().st_size):
        flip_bit(store, "m/state.json", position)
        try:
            assert store.history("m").read() == intact
        except ConflictError:
            refused += 1
        flip_bit(store, "m/state.json", position)
    assert refused >= size - 1


def test_formats_from_the_future_are_refused(store, monkeypatch):
    commit(store)
    monkeypatch.setattr(store_module, "FORMAT", 9)
    commit(store)
    with pytest.raises(ConflictError, match="m@2 has format 9"):
        store.load("m")
    assert store.load("m@1")[0].number == 1
    store.backend.put("m/state.json", json.dumps({"format": 9, "sha256": "", "state": 0}).encode())
    assert store.models().items[0]["error"]["code"] == "future_format"


@pytest.mark.parametrize("failing_sync", range(5))
@in_a_folder
def test_a_disk_that_fills_at_any_step_harms_nothing(store, monkeypatch, failing_sync):
    commit(store, value=1)
    steps = iter(range(100))

    def sync(path):
        if next(steps) == failing_sync:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(folder, "sync", sync)
    with pytest.raises(DiskFullError):
        commit(store, value=2)
    assert store.load("m")[1]["value"] == 1
    assert commit(store, value=3) in (2, 3)
    assert store.load("m")[1]["value"] == store.card("m")["value"] == 3


def test_abandoned_scratch_folders_are_swept_and_held_ones_spared(store):
    with store.scratch() as held:
        (abandoned := held.with_name("abandoned")).mkdir()
        (abandoned / "upload").write_text("1,2")
        with store.scratch():
            assert (held.exists(), abandoned.exists()) == (True, False)
    assert not held.exists()
