import shutil
import threading

import numpy as np
import pytest

from separatrix_service.errors import ConflictError, NotFoundError
from separatrix_service.store import Store, check, copy


def commit(store, value, name="M", activate=True):
    payload = {"value": np.full(9, value)}
    return store.commit(name, payload, {"value": value}, activate=activate)["version"]


def held(store, name="M"):
    """Each version's value, and the active number."""
    cards = store.versions(name, limit=1000).items
    values = {c["version"]: store.load(f"{name}@{c['version']}")[1]["value"][0] for c in cards}
    return values, next((card["version"] for card in cards if card["active"]), None)


def faults(outcomes):
    return [fault for outcome in outcomes for fault in outcome.faults]


def contents(store):
    files = [file for file in store.backend.files("m") if "lock" not in file]
    return {file: store.backend.get(f"m/{file}").content for file in files}


@pytest.fixture
def store(store):
    """Versions 1 to 3 remain of four, and 2 is active."""
    for value in (10, 20, 30, 40):
        commit(store, value)
    store.activate("M", 2)
    store.delete("M@4")
    return store


WHOLE = ({1: 10, 2: 20, 3: 30}, 2)
LOSSES = {
    "missing": lambda backend: backend.delete("m/state.json"),
    "damaged": lambda backend: backend.put("m/state.json", b'{"format": 1, "sha'),
    "empty": lambda backend: backend.put("m/state.json", b""),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_lost_state_stops_every_change_until_it_is_rebuilt(store, loss):
    LOSSES[loss](store.backend)
    before = contents(store)
    for attempt in (
        lambda: commit(store, 50),
        lambda: store.repeated("M", None),
        lambda: store.activate("M", 1),
        lambda: store.delete("M@1"),
        lambda: store.card("M"),
    ):
        with pytest.raises(ConflictError, match="check --repair"):
            attempt()
    assert [card["error"]["code"] for card in store.models().items] == ["corrupt_state"]
    assert len(faults(check(store))) == 1
    assert contents(store) == before
    assert not faults(check(store, repair=True))
    assert held(store) == WHOLE
    assert commit(store, 50) == 5


@pytest.mark.parametrize("loss", LOSSES)
def test_a_model_with_a_lost_state_can_be_deleted(store, loss):
    LOSSES[loss](store.backend)
    store.delete("M")
    assert contents(store).keys() == {"deleted.json", "spare.json"}
    with pytest.raises(NotFoundError):
        store.delete("M")
    store.backend.put("m/deleted.json", b"damaged")
    assert commit(store, 50) == 5


def test_with_no_spare_the_latest_intact_version_becomes_active(store):
    for file in ("state.json", "spare.json", "v3.card.json"):
        store.backend.delete(f"m/{file}")
    (outcome,) = check(store, repair=True)
    assert "Version 2 is active" in outcome.repairs[0]
    assert "M@3 is damaged" in outcome.faults[0]
    store.delete("M@3")
    assert held(store) == ({1: 10, 2: 20}, 2)


def test_a_rebuilt_state_does_not_vouch_for_a_damaged_file(store):
    content = store.backend.get("m/v1.joblib").content
    store.backend.put("m/v1.joblib", content.replace(b"\x0a\0\0\0", b"\x0b\0\0\0"))
    store.backend.delete("m/state.json")
    assert "M@1 is damaged" in faults(check(store, repair=True))[0]


def test_an_old_state_file_costs_no_later_version(store):
    old = store.backend.get("m/state.json").content
    commit(store, 50)
    store.backend.put("m/state.json", old)
    assert commit(store, 60) == 6
    store.delete("M@1")
    assert "does not list version 5" in faults(check(store))[0]
    assert not faults(check(store, repair=True))
    assert held(store) == ({2: 20, 3: 30, 5: 50, 6: 60}, 6)


def test_a_commit_that_was_cut_short_is_no_fault_and_is_swept(store):
    for name in ("m/v5", "new/v1"):
        for part in ("pending", "joblib", "card.json"):
            store.backend.put(f"{name}.{part}", b"half")
    assert not faults(check(store))
    assert (commit(store, 50), commit(store, 50, "new")) == (6, 2)
    assert not {"v5.joblib", "v5.pending"} & contents(store).keys()


def test_backup_and_restore(store, tmp_path):
    backup = Store(tmp_path / "backup")
    assert not faults(copy(store, backup))
    assert contents(backup) == contents(store)
    store.activate("M", 3)
    commit(store, 50, activate=False)
    store.backend.put("m/v2.joblib", b"damaged")
    assert not faults(copy(backup, store))
    assert held(store) == ({1: 10, 2: 20, 3: 30, 5: 50}, 3)
    store.delete("M")
    assert not faults(copy(backup, store))
    assert (held(store), commit(store, 60)) == (WHOLE, 6)
    assert not faults(copy(store, backup))
    assert held(backup) == held(store)


def test_a_copy_keeps_the_counter_of_a_deleted_model(store, tmp_path):
    store.delete("M")
    assert not list(copy(store, backup := Store(tmp_path / "backup")))
    assert commit(backup, 50) == 5


def test_a_copy_replaces_no_other_version_and_spreads_no_damage(store, tmp_path):
    commit(other := Store(tmp_path / "other"), 99)
    assert "another M@1" in faults(copy(store, other))[0]
    assert held(other) == ({1: 99}, 1)
    shutil.rmtree(other.root / "m")
    store.backend.put("m/v1.card.json", b"damaged")
    assert "M@1 is damaged" in faults(copy(store, other))[0]
    assert held(other) == ({2: 20, 3: 30}, 2)
    assert not faults(check(other))


def test_copies_and_checks_are_consistent_under_writes(store, tmp_path):
    stop = threading.Event()

    def churn():
        previous = commit(store, 50)
        while not stop.is_set():
            latest = commit(store, 10 * previous + 10)
            store.delete(f"M@{previous}")
            previous = latest

    (writer := threading.Thread(target=churn)).start()
    try:
        for turn in range(6):
            backup = Store(tmp_path / str(turn))
            assert faults([*copy(store, backup), *check(backup), *check(store)]) == []
            values, active = held(backup)
            assert active
            assert values == {number: 10 * number for number in {1, 2, 3, *values}}
    finally:
        stop.set()
        writer.join()
