"""Follow a remote store in the background, so that scoring never waits for it."""

import threading
import time
import uuid
from collections.abc import Callable, Hashable
from contextlib import suppress
from weakref import WeakMethod

from separatrix import SeparatrixError
from separatrix_service.errors import BusyError, ConflictError, NotFoundError
from separatrix_service.logs import log
from separatrix_service.store.backend import Backend
from separatrix_service.store.history import STATE, History
from separatrix_service.store.names import NAME, split_ref
from separatrix_service.store.state import State, Version

POLL_SECONDS = 0.2
SETTLE_SECONDS = 0.5
RELIST_SECONDS = 60
_BEACON = ".changes/latest"
"""It names the model that changed last, so polling costs the same however many there are."""


def announce(history: History) -> None:
    """Tell the watchers of a change, and give them time to see it before it is acknowledged."""
    with suppress(SeparatrixError):  # They will find it when they next list the store.
        history.backend.put(_BEACON, f"{history.folder} {uuid.uuid4().hex}".encode())
        time.sleep(SETTLE_SECONDS)


class Watcher:
    """Keeps each model's state, and calls `on_active` with each version that it finds active."""

    def __init__(self, backend: Backend, on_active: Callable[[Version], None]) -> None:
        self._backend, self._on_active = backend, on_active
        self._states: dict[str, State] = {}
        self._listed: dict[str, Hashable] = {}
        self._beacon: bytes | None = None
        self._relist_at = 0.0
        self._reading = threading.Lock()  # Or a slow read could replace a later one.
        _repeat(WeakMethod(self._poll), POLL_SECONDS)
        _repeat(WeakMethod(self._relist), POLL_SECONDS / 4)

    def resolve(self, ref: str) -> Version | None:
        """What `ref` meant a moment ago; None if only the store can tell."""
        name, number = split_ref(ref)
        if (state := self._states.get(name.lower())) and state.name == name:
            with suppress(NotFoundError):
                return state.version(number)
        return None

    def _poll(self) -> None:
        if (beacon := self._backend.get(_BEACON)) and beacon.content != self._beacon:
            self._relist_at = 0.0  # Other models may have changed just before this one.
            if NAME.fullmatch(folder := beacon.content.decode("latin-1").partition(" ")[0]):
                self._read(folder)
            self._beacon = beacon.content

    def _relist(self) -> None:
        if time.monotonic() < self._relist_at:
            return
        self._relist_at = time.monotonic() + RELIST_SECONDS
        try:
            listed = self._backend.folders(having=STATE)
            folders = filter(NAME.fullmatch, {*listed, *self._listed, *self._states})
            changed = [f for f in folders if f not in listed or listed[f] != self._listed.get(f)]
            for state in [self._read(folder) for folder in changed]:
                if state and state.active:
                    with suppress(ConflictError, NotFoundError):
                        self._on_active(state.version(None))
            self._listed = listed
        except BusyError:
            self._relist_at = time.monotonic() + POLL_SECONDS
            raise

    def _read(self, folder: str) -> State | None:
        with self._reading:
            with suppress(ConflictError):
                if state := History(self._backend, folder).read():
                    self._states[folder] = state
                    return state
            self._states.pop(folder, None)
            return None


def _repeat(method: WeakMethod[Callable[[], None]], seconds: float) -> None:
    """Call it in a thread for as long as its object lives, and log failures once a minute."""

    def loop() -> None:
        logged = -float(RELIST_SECONDS)
        while step := method():
            try:
                step()
            except Exception:
                if time.monotonic() > logged + RELIST_SECONDS:
                    log.exception("cannot follow the store; serving the versions last seen")
                    logged = time.monotonic()
            del step
            time.sleep(seconds)

    threading.Thread(target=loop, daemon=True, name="store-watcher").start()
