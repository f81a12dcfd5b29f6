"""Named models and their versions, on any backend."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from separatrix_service.errors import ConflictError
from separatrix_service.store.backend import Backend
from separatrix_service.store.folder import Folder, scratch_folder, writing
from separatrix_service.store.history import CARD, PAYLOAD, STATE, History
from separatrix_service.store.names import NAME, split_ref
from separatrix_service.store.payload import Payload, dump, parse
from separatrix_service.store.state import FORMAT, Entry, State, Version, sha256

Card = dict[str, Any]

before_commit: ContextVar[Callable[[], None]] = ContextVar("before_commit", default=lambda: None)
"""Called at a commit's point of no return. A cancelled job raises here."""


class Page(NamedTuple):
    """Cards, each with `active` added. A damaged one has only its name, version and `error`."""

    items: list[Card]
    total: int


class Store:
    """A `ref` is `name`, for the active version, or `name@3`. Only `resolve` never blocks."""

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).absolute()
        self.backend: Backend = Folder(self.root)
        with writing():
            self.root.mkdir(parents=True, exist_ok=True)

    def resolve(self, ref: str) -> Version:
        """The version that `ref` means now, for the price of one `stat`."""
        return _resolve(self.backend, ref, self.backend.stamp(_state_key(ref)))

    def load(self, ref: str) -> tuple[Version, Payload]:
        version, content = self._read(ref, PAYLOAD)
        return version, parse(content)

    def card(self, ref: str) -> Card:
        return orjson.loads(self._read(ref, CARD)[1])

    def models(self, offset: int = 0, limit: int = 100) -> Page:
        """By name, the card of each model's active version, or else of its latest."""
        folders = sorted(filter(NAME.fullmatch, self.backend.folders(having=STATE)))
        cards = []
        for folder in folders[offset : offset + limit]:
            try:
                if state := self.history(folder).read():
                    cards += self._listed(state, [state.active or max(state.versions)])
            except ConflictError as error:
                cards.append({"name": folder, "version": None, "active": False} | _fault(error))
        return Page(cards, len(folders))

    def versions(self, name: str, offset: int = 0, limit: int = 100) -> Page:
        """The cards of one model, oldest first."""
        state = self.history(name).state()
        numbers = sorted(state.versions)
        return Page(self._listed(state, numbers[offset : offset + limit]), len(numbers))

    def numbers(self, name: str) -> list[int]:
        return sorted(self.history(name).state().versions)

    def repeated(self, name: str, key: str | None, fingerprint: str | None = None) -> int | None:
        """The version that `commit` would return for this idempotency key, if there is one.

        It refuses the names and keys that `commit` would, so ask before fitting.
        """
        return self.history(name).state_to_extend().repeated(key, fingerprint)

    def commit(
        self,
        name: str,
        payload: Payload,
        card: Card,
        *,
        activate: bool,
        idempotency_key: str | None = None,
        fingerprint: str | None = None,
        expected_active: int | None = None,
    ) -> tuple[int, bool]:
        """Add a version durably. Returns its number, and False if the key had already made it.

        The stored card gains `name`, `version` and `created`. `fingerprint` is a short digest of
        the request. `expected_active` refuses the commit if another version has become active.
        """
        history, content = self.history(name), dump(payload)
        with history.locked():
            state = history.state_to_extend()
            if earlier := state.repeated(idempotency_key, fingerprint):
                return earlier, False
            if expected_active not in (None, state.active):
                raise ConflictError(
                    "active_version_changed",
                    f"{name}@{expected_active} stopped being active meanwhile. Try again.",
                )
            before_commit.get()()
            number = state.counter = state.counter + 1
            now = datetime.now(UTC).isoformat(timespec="seconds")
            stamp = {"name": name, "version": number, "created": now}
            text = orjson.dumps(stamp | card | stamp, option=orjson.OPT_SERIALIZE_NUMPY)
            key = None if idempotency_key is None else sha256(idempotency_key.encode())
            digests = sha256(content), sha256(text), key, fingerprint
            state.versions[number] = Entry(FORMAT, len(content), *digests)
            if activate:
                state.active = number
            self.backend.put(history.key(f"v{number}.{PAYLOAD}"), content)
            self.backend.put(history.key(f"v{number}.{CARD}"), text)
            history.save(state)
        return number, True

    def activate(self, name: str, number: int) -> None:
        """Promote or roll back, to a version that is intact."""
        with self._locked(history := self.history(name)):
            self._read(f"{name}@{number}", PAYLOAD)
            state = history.state()
            state.active = number
            history.save(state)

    def delete(self, ref: str) -> None:
        """Delete a whole model, or one inactive version. No number is ever used again."""
        name, number = split_ref(ref)
        with self._locked(history := self.history(name)):
            state = history.state()
            if number is None:
                state.versions.clear()
            elif state.version(number).number == state.active:
                raise ConflictError(
                    "version_active",
                    f"{ref} is active. Activate another version first, or delete the whole model.",
                )
            else:
                del state.versions[number]
            history.save(state)

    def updating(self, name: str) -> AbstractContextManager[object]:
        """Hold this around load, change and commit, so that racing updates build on each other.

        It holds up only other updates. Pass `expected_active` to notice a training or rollback.
        """
        return self._locked(self.history(name), "update.lock")

    def scratch(self) -> AbstractContextManager[Path]:
        """A temporary folder on the store's disk. Inside, a full disk raises `DiskFullError`."""
        return scratch_folder(self.root / ".scratch")

    def history(self, name: str) -> History:
        return History(self.backend, name)

    def _locked(self, history: History, lock: str = "lock") -> AbstractContextManager[object]:
        history.state()  # A lock on a mistyped name would leave a folder behind.
        return history.locked(lock)

    def _read(self, ref: str, part: str) -> tuple[Version, bytes]:
        while True:
            version = self.resolve(ref)
            if (content := self.history(version.name).verified(version, part)) is not None:
                return version, content

    def _listed(self, state: State, numbers: list[int]) -> list[Card]:
        cards = []
        for number in numbers:
            known = {"name": state.name, "version": number, "active": number == state.active}
            try:
                if text := self.history(state.name).verified(state.version(number), CARD):
                    cards.append(known | orjson.loads(text) | known)
            except ConflictError as error:
                cards.append(known | _fault(error))
        return cards


@lru_cache(maxsize=16_384)
def _state_key(ref: str) -> str:
    return f"{split_ref(ref)[0].lower()}/{STATE}"


@lru_cache(maxsize=16_384)
def _resolve(backend: Backend, ref: str, stamp: Hashable) -> Version:
    """The stamp only keys the cache."""
    name, number = split_ref(ref)
    return History(backend, name).state().version(number)


def _fault(error: ConflictError) -> Card:
    return {"error": {"code": error.code, "detail": error.message}}
