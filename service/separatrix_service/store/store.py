"""Named models and their versions, on any backend."""

import os
import re
import tempfile
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from separatrix import SeparatrixError
from separatrix_service.errors import ConflictError, NotFoundError
from separatrix_service.store.backend import Backend
from separatrix_service.store.folder import Folder, scratch_folder, writing
from separatrix_service.store.history import STATE, History
from separatrix_service.store.names import NAME, split_ref
from separatrix_service.store.payload import Payload, dump, parse
from separatrix_service.store.state import (
    CARD,
    FORMAT,
    PAYLOAD,
    Action,
    Entry,
    Event,
    LostStateError,
    State,
    Version,
    sha256,
)
from separatrix_service.store.watcher import announce
lazy from separatrix_service.store.bucket import open_bucket

Card = dict[str, Any]

before_commit: ContextVar[Callable[[], None]] = ContextVar("before_commit", default=lambda: None)
"""Called at a commit's point of no return. A cancelled job raises here."""


class Page(NamedTuple):
    """Cards, each with `active` added. A damaged one has only its name, version and `error`."""

    items: list[Card]
    total: int


class Origin(NamedTuple):
    """The request that a version comes from."""

    action: Action = "train"
    by: str | None = None
    idempotency_key: str | None = None
    fingerprint: str | None = None
    """A short digest, which tells a retry from another request with the same key."""
    replacing: int | None = None
    """The commit is refused unless this version is still the active one."""


class Store:
    """A folder, or `s3://bucket/prefix`. A `ref` is `name`, for the active version, or `name@3`.

    Without `create`, a store that is not there is refused, since its name is likely mistyped.
    """

    root: Path | str
    backend: Backend

    def __init__(self, root: Path | str, *, create: bool = True) -> None:
        scheme = re.match(r"([A-Za-z][A-Za-z0-9+.-]*):/+(.*)", str(root))
        self.is_remote = bool(scheme)
        if root and not scheme:
            self.root = folder = Path(root).absolute()
            self.backend, self._scratch = Folder(folder), folder / ".scratch"
            if create and not folder.exists():
                with writing():
                    folder.mkdir(parents=True, exist_ok=True)
            exists = folder.is_dir()
        elif scheme and scheme[1].lower() == "s3" and scheme[2]:
            self.root = f"s3://{scheme[2].rstrip('/')}"
            self.backend = bucket = open_bucket(self.root)
            self._scratch = Path(tempfile.gettempdir(), f"separatrix-{os.getuid()}")
            if create:
                bucket.probe()
            exists = create or bool(bucket.folders())
        else:
            raise SeparatrixError(
                "invalid_store", f"{str(root)!r} is no store. Name a folder, or s3://bucket/prefix."
            )
        if not exists:
            raise NotFoundError("no_store", f"There is no store at {root}. Check its spelling.")

    def is_ready(self) -> bool:
        """Whether to send requests here. Without its bucket, a server still scores."""
        return self.is_remote or os.access(self.root, os.R_OK | os.X_OK)

    def resolve(self, ref: str) -> Version:
        """The version that `ref` means now, which in a folder costs one `stat`."""
        return _resolve(self.backend, ref, self.backend.stamp(_state_key(ref)))

    def load(self, ref: str) -> tuple[Version, Payload]:
        version, content = self._read(ref, PAYLOAD)
        return version, parse(content, str(version))[1]

    def card(self, ref: str) -> Card:
        return orjson.loads(self._read(ref, CARD)[1])

    def models(self, offset: int = 0, limit: int = 100) -> Page:
        """By name, the card of each model's active version, or else of its latest."""
        stated = self.backend.folders(having=STATE)
        folders = [
            folder
            for folder in sorted(filter(NAME.fullmatch, self.backend.folders()))
            if folder in stated or self.history(folder).is_lost()
        ]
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

    def events(self, name: str) -> list[Event]:
        """Oldest first. They outlive the model's deletion."""
        history = self.history(name)
        if history.read() is None and (last := history.record()).name == name and last.events:
            return last.events
        return history.state().events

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
        origin: Origin = Origin(),  # noqa: B008
        rehearse: Callable[[Payload], object] | None = None,
    ) -> Card:
        """Add a version durably, unless its idempotency key has already, and return its card.

        The card gains `name`, `version` and `created`. `rehearse` is given the payload as it will
        be read back, and may refuse it.
        """
        action, by, idempotency_key, fingerprint, replacing = origin
        history, content = self.history(name), dump(payload)
        if rehearse:
            rehearse(parse(content, name)[1])
        with self.changing(history):
            state = history.state_to_extend()
            if earlier := state.repeated(idempotency_key, fingerprint):
                return self.card(f"{name}@{earlier}")
            if replacing not in (None, state.active):
                raise ConflictError(
                    "active_version_changed",
                    f"{name}@{replacing} stopped being active meanwhile. Try again.",
                )
            before_commit.get()()
            # Past any files that the state does not list, as after a restore of an old state file.
            number = state.counter = max([state.counter, *history.parts()]) + 1
            stamp = {"name": name, "version": number, "created": state.log(action, number, by).time}
            text = orjson.dumps(stamp | card | stamp, option=orjson.OPT_SERIALIZE_NUMPY)
            key = None if idempotency_key is None else sha256(idempotency_key.encode())
            digests = sha256(content), sha256(text), key, fingerprint
            state.versions[number] = Entry(FORMAT, len(content), *digests)
            if activate:
                state.active = number
            history.add(state, content, text)
        return orjson.loads(text)

    def activate(self, name: str, number: int, by: str | None = None) -> None:
        """Promote or roll back, to a version that is intact."""
        for part in (PAYLOAD, CARD):
            self._read(f"{name}@{number}", part)
        with self.changing(history := self.history(name)):
            state = history.state()
            if state.version(number).number != state.active:
                state.active = number
                state.log("activate", number, by)
                history.save(state)

    def delete(self, ref: str, by: str | None = None) -> None:
        """Delete a whole model, or one inactive version. No number is ever used again."""
        name, number = split_ref(ref)
        history = self.history(name)
        with suppress(LostStateError):
            history.state()  # A lock on a mistyped name would leave a folder behind.
        with self.changing(history):
            if number is None:
                deleted = list(history.parts())
                try:
                    state = history.state().emptied(name)
                except LostStateError:
                    state = history.record().emptied(name)
                state.counter = max([state.counter, *deleted])
            elif (state := history.state()).version(number).number == state.active:
                raise ConflictError(
                    "version_active",
                    f"{ref} is active. Activate another version first, or delete the whole model.",
                )
            else:
                deleted = [number]
                del state.versions[number]
            state.log("delete", number, by)
            history.save(state, deleted)

    def updating(self, name: str) -> AbstractContextManager[object]:
        """Hold this around load, change and commit, so that racing updates build on each other.

        It holds up only other updates. Pass `replacing` to notice a training or rollback.
        """
        (history := self.history(name)).state()
        return history.locked("update.lock")

    def scratch(self) -> AbstractContextManager[Path]:
        """A temporary folder on this machine. Inside, a full disk raises `DiskFullError`."""
        if self.is_remote:  # Every user can write to the temporary folder.
            self._scratch.mkdir(0o700, exist_ok=True)
            if self._scratch.lstat().st_uid != os.getuid():
                message = f"{self._scratch} belongs to another user. Remove it, or set TMPDIR."
                raise ConflictError("store_read_only", message)
        return scratch_folder(self._scratch)

    def history(self, name: str) -> History:
        return History(self.backend, name)

    @contextmanager
    def changing(self, history: History) -> Iterator[None]:
        """Hold a model's lock. On leaving, every server has had time to see what changed."""
        with history.locked():
            yield
        if self.is_remote and history.has_changed:
            announce(history)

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
