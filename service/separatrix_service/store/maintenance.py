"""Check a store, rebuild its state files, and copy it. None of them removes a version."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import NamedTuple

import orjson

from separatrix import SeparatrixError, listed
from separatrix_service.errors import ConflictError
from separatrix_service.store.history import History
from separatrix_service.store.names import NAME
from separatrix_service.store.payload import parse
from separatrix_service.store.state import (
    CARD,
    PAYLOAD,
    PENDING,
    Entry,
    LostStateError,
    State,
    sha256,
)
from separatrix_service.store.store import Store

_AT_ONCE = 16


class Outcome(NamedTuple):
    """Of one model."""

    versions: int
    """Those found intact, or copied."""
    faults: list[str]
    repairs: list[str]


def check(store: Store, *, repair: bool = False) -> Iterator[Outcome]:
    """Verify every checksum, and that each state file knows every version in its folder."""
    return _each_model(store, lambda history: _check(store, history, repair))


def copy(source: Store, destination: Store) -> Iterator[Outcome]:
    """Give the destination each model as it stood at one moment, beside what it has already."""
    return _each_model(source, lambda history: _copy(history, destination))


def _each_model(store: Store, work: Callable[[History], Outcome]) -> Iterator[Outcome]:
    """Several at a time, since the work is mostly waiting for a disk or a bucket."""

    def outcome(folder: str) -> Outcome:
        try:
            return work(store.history(folder))
        except ConflictError as error:
            if error.code == "store_read_only":
                raise
            return Outcome(0, [error.message], [])

    folders = filter(NAME.fullmatch, sorted(store.backend.folders()))
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        ours = (folder for folder in folders if folder == folder.lower())
        yield from filter(any, threads.map(outcome, ours, buffersize=_AT_ONCE))


def _check(store: Store, history: History, repair: bool) -> Outcome:
    state, fault = _from_files(history)
    if fault:  # Or a writer was at work, so look again under the lock.
        with ExitStack() as stack:
            if repair:
                stack.enter_context(store.changing(history))
            else:
                with suppress(ConflictError):  # A backup may be read-only.
                    stack.enter_context(history.locked())
            state, fault = _from_files(history)
            if fault and repair:
                history.save(state)
    faults, repairs, intact = [fault] if fault and not repair else [], [], 0
    if fault and repair:
        active = f"Version {state.active}" if state.active else "None"
        versions = listed(sorted(state.versions))
        repairs = [f"Rebuilt the state of {state.name!r}: versions {versions}. {active} is active."]
    if not faults:
        for version in map(state.version, sorted(state.versions)):
            try:
                intact += all(history.verified(version, part) for part in (PAYLOAD, CARD))
            except ConflictError as error:
                faults.append(error.message)
    return Outcome(intact, faults, repairs)


def _from_files(history: History) -> tuple[State, str | None]:
    """The state that lists every version in the folder, and how the state file falls short."""
    found, spare, fault = history.parts(), history.record(), None
    try:
        state = history.read() or spare.emptied(spare.name)
    except LostStateError as error:
        state, fault = spare, error.message
        state.versions = {n: entry for n, entry in spare.versions.items() if n in found}
    is_guessed = fault and not state.versions
    unlisted = [n for n in sorted(found) if n not in state.versions and PENDING not in found[n]]
    for number in unlisted:
        entry, name = _entry_from_files(history, number)
        state.name = name if name and not state.versions else state.name
        state.versions[number] = spare.versions.get(number, entry)
        state.counter = max(state.counter, spare.counter, number)
        if is_guessed and entry.sha256 and entry.card_sha256:
            state.active = number
    if state.active not in state.versions:
        state.active = None
    if unlisted and not fault:
        fault = (
            f"The state file of {state.name!r} does not list version {listed(unlisted)}, whose "
            "files are there. Run `separatrix check --repair`."
        )
    return state, fault


def _entry_from_files(history: History, number: int) -> tuple[Entry, str | None]:
    """Also the model's name. A file that cannot be read gets no checksum, and so stays damaged."""
    payload, card = (history.backend.get(history.key(f"v{number}.{p}")) for p in (PAYLOAD, CARD))
    format, size, digest, card_digest, name = 1, 0, "", "", None
    if payload:
        with suppress(SeparatrixError):
            format = parse(payload.content, f"v{number}")[0]
            size, digest = len(payload.content), sha256(payload.content)
    if card:
        with suppress(orjson.JSONDecodeError):
            match orjson.loads(card.content):
                case {"name": str(named), "version": version} if version == number:
                    card_digest = sha256(card.content)
                    name = named if named.lower() == history.folder else None
    return Entry(format, size, digest, card_digest), name


def _copy(source: History, store: Store) -> Outcome:
    state = source.read()
    if state is None and not source.record().counter:
        return Outcome(0, [], [])  # A folder that is not ours.
    with store.changing(target := store.history(source.folder)):
        present, lost = _from_files(target)
        tried: dict[int, str | None] = {}
        while True:  # Until no version has been deleted under us.
            state = source.read() or source.record().emptied(source.name)
            _refuse_namesakes(state, present)
            if all(_copy_version(source, target, state, n, tried) for n in state.versions):
                break
        faults = [fault for number in state.versions if (fault := tried[number])]
        copied = {number: entry for number, entry in state.versions.items() if not tried[number]}
        # Restoring an old backup must not roll back a model that has moved on since.
        later, earlier = (present, state) if present.age > state.age else (state, present)
        versions = dict(sorted((present.versions | copied).items()))
        active = next((n for n in (later.active, earlier.active) if n in versions), None)
        name = state.name if state.versions else present.name
        merged = State(name, later.counter, active, versions, later.events)
        if (abandoned := tried.keys() - versions.keys()) or lost or merged != present:
            target.save(merged, deleted=abandoned)
    return Outcome(len(copied), faults, [])


def _copy_version(
    source: History, target: History, state: State, number: int, tried: dict[int, str | None]
) -> bool:
    """Note the version in `tried`, with its fault if any. False if it has just been deleted."""
    if number in tried:
        return True
    tried[number], version = None, state.version(number)
    for part in (PAYLOAD, CARD):
        key = target.key(f"v{number}.{part}")
        if (blob := target.backend.get(key)) and sha256(blob.content) == version.checksum(part):
            continue
        try:
            if (content := source.verified(version, part)) is None:
                return False
        except ConflictError as error:
            tried[number] = error.message
            break
        target.backend.put(key, content)
    return True


def _refuse_namesakes(state: State, present: State) -> None:
    for number in state.versions.keys() & present.versions.keys():
        ours, theirs = state.versions[number], present.versions[number]
        if theirs.sha256 and (ours.sha256, state.name) != (theirs.sha256, present.name):
            raise ConflictError(
                "different_version",
                f"The destination has another {present.name}@{number}, so that model was not "
                "copied. Delete it there, or copy to a new place.",
            )
