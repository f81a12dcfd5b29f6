"""The store: a folder per model, and in it a state file and two files per version.

    iris/state.json  iris/v1.joblib  iris/v1.card.json  iris/v2.joblib ...

Writers hold the model's lock, and commit by replacing its state file. Readers take no lock.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from separatrix_service.errors import ConflictError, NotFoundError
from separatrix_service.store import files
from separatrix_service.store.names import NAME, check_name, split_ref
from separatrix_service.store.payload import Payload, dump, parse
from separatrix_service.store.state import (
    DELETED,
    FORMAT,
    STATE,
    Entry,
    State,
    Version,
    check_format,
    sha256,
)

__all__ = ["Card", "Page", "Payload", "Store", "before_commit"]

Card = dict[str, Any]
_VERSION_FILE = re.compile(r"v([0-9]+)\.(joblib|card\.json)")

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
        self._root_text = str(self.root)  # Text hashes sooner than a path.
        with files.writing():
            self.root.mkdir(parents=True, exist_ok=True)

    def resolve(self, ref: str) -> Version:
        """The version that `ref` means now, for the price of one `stat`."""
        path = _state_path(self._root_text, ref)
        try:
            stat = os.stat(path)  # noqa: PTH116 (A Path would double the time.)
            return _resolve(path, ref, stat.st_mtime_ns, stat.st_ino)
        except FileNotFoundError, NotADirectoryError:
            raise _no_model(split_ref(ref)[0]) from None

    def load(self, ref: str) -> tuple[Version, Payload]:
        version, content = self._read(ref, card=False)
        return version, parse(content)

    def card(self, ref: str) -> Card:
        return orjson.loads(self._read(ref, card=True)[1])

    def models(self, offset: int = 0, limit: int = 100) -> Page:
        """By name, the card of each model's active version, or else of its latest."""
        root = self._root_text
        folders = sorted(
            folder
            for folder in os.listdir(root)  # noqa: PTH208 (Thousands of Paths are slow.)
            if NAME.fullmatch(folder) and os.access(f"{root}/{folder}/{STATE}", os.F_OK)
        )
        cards = []
        for folder in folders[offset : offset + limit]:
            try:
                state = State.read(self.root / folder / STATE)
                cards += self._listed(state, [state.active or max(state.versions)])
            except FileNotFoundError:
                continue  # Deleted meanwhile.
            except ConflictError as error:
                cards.append({"name": folder, "version": None, "active": False} | _fault(error))
        return Page(cards, len(folders))

    def versions(self, name: str, offset: int = 0, limit: int = 100) -> Page:
        """The cards of one model, oldest first."""
        state = self._state(name)
        numbers = sorted(state.versions)
        return Page(self._listed(state, numbers[offset : offset + limit]), len(numbers))

    def numbers(self, name: str) -> list[int]:
        return sorted(self._state(name).versions)

    def repeated(self, name: str, key: str | None, fingerprint: str | None = None) -> int | None:
        """The version that `commit` would return for this idempotency key, if there is one.

        It refuses the names and keys that `commit` would, so ask before fitting.
        """
        return self._state_to_extend(name).repeated(key, fingerprint)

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
        folder = self._folder(name)
        with self.scratch() as scratch:
            draft = scratch / "draft.joblib"
            digest = dump(payload, draft)
            folder.mkdir(exist_ok=True)
            with files.locked(folder / "lock"):
                state = self._state_to_extend(name)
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
                size = draft.stat().st_size
                state.versions[number] = Entry(FORMAT, size, digest, sha256(text), key, fingerprint)
                if activate:
                    state.active = number
                files.write_synced(folder / f"v{number}.card.json", text)
                draft.replace(folder / f"v{number}.joblib")
                files.sync(folder)
                files.sync(self.root)
                state.write(folder / STATE)
                _sweep(folder, state)
        return number, True

    def activate(self, name: str, number: int) -> None:
        """Promote or roll back, to a version that is intact."""
        with self._holding(name, "lock") as folder:
            self._read(f"{name}@{number}", card=False)
            state = self._state(name)
            state.active = number
            state.write(folder / STATE)

    def delete(self, ref: str) -> None:
        """Delete a whole model, or one inactive version. No number is ever used again."""
        name, number = split_ref(ref)
        with self._holding(name, "lock") as folder:
            state = self._state(name)
            if number is None:
                state.versions.clear()
            elif state.version(number).number == state.active:
                raise ConflictError(
                    "version_active",
                    f"{ref} is active. Activate another version first, or delete the whole model.",
                )
            else:
                del state.versions[number]
            if state.versions:
                state.write(folder / STATE)
            else:  # A rename keeps the counter, and works on a full disk.
                (folder / STATE).replace(folder / DELETED)
                files.sync(folder)
            _sweep(folder, state)

    def updating(self, name: str) -> AbstractContextManager[object]:
        """Hold this around load, change and commit, so that racing updates build on each other.

        It holds up only other updates. Pass `expected_active` to notice a training or rollback.
        """
        return self._holding(name, "update.lock")

    def scratch(self) -> AbstractContextManager[Path]:
        """A temporary folder on the store's disk. Inside, a full disk raises `DiskFullError`."""
        return files.scratch_folder(self.root / ".scratch")

    def _folder(self, name: str) -> Path:
        # Lower case, so that a store means the same on file systems that ignore case.
        return self.root / check_name(name).lower()

    @contextmanager
    def _holding(self, name: str, lock: str) -> Iterator[Path]:
        self._state(name)
        with files.writing(), files.locked(self._folder(name) / lock):
            yield self._folder(name)

    def _state(self, name: str) -> State:
        with suppress(FileNotFoundError, NotADirectoryError):
            if (state := State.read(self._folder(name) / STATE)).name == name:
                return state
        raise _no_model(name)

    def _state_to_extend(self, name: str) -> State:
        folder = self._folder(name)
        try:
            state = State.read(folder / STATE)
        except FileNotFoundError:
            deleted = folder / DELETED
            return State(name, State.read(deleted).counter if deleted.exists() else 0)
        except NotADirectoryError:
            raise ConflictError(
                "name_taken", f"The store holds a file called {name!r}. Choose another name."
            ) from None
        if state.name != name:
            raise ConflictError(
                "name_taken",
                f"{name!r} differs only in case from the model {state.name!r}. "
                "Use that spelling, or another name.",
            )
        return state

    def _read(self, ref: str, *, card: bool) -> tuple[Version, bytes]:
        while True:
            version = self.resolve(ref)
            if (content := self._verified(version, card=card)) is not None:
                return version, content

    def _verified(self, version: Version, *, card: bool) -> bytes | None:
        """One of a version's files, or None if the version has been deleted meanwhile."""
        name, number, entry = version
        check_format(entry.format, str(version))
        path = self._folder(name) / (f"v{number}.card.json" if card else f"v{number}.joblib")
        with suppress(FileNotFoundError):
            content = path.read_bytes()
            if sha256(content) == (entry.card_sha256 if card else entry.sha256):
                return content
        with suppress(NotFoundError):
            if self.resolve(str(version)) == version:
                raise ConflictError(
                    "corrupt_version",
                    f"{version} is damaged: {path.name} is missing or fails its checksum. "
                    "Restore it from a backup, or use another version.",
                )
        return None

    def _listed(self, state: State, numbers: list[int]) -> list[Card]:
        cards = []
        for number in numbers:
            known = {"name": state.name, "version": number, "active": number == state.active}
            try:
                if text := self._verified(state.version(number), card=True):
                    cards.append(known | orjson.loads(text) | known)
            except ConflictError as error:
                cards.append(known | _fault(error))
        return cards


@lru_cache(maxsize=16_384)
def _state_path(root: str, ref: str) -> str:
    return str(Path(root, split_ref(ref)[0].lower(), STATE))


@lru_cache(maxsize=16_384)
def _resolve(path: str, ref: str, modified: int, inode: int) -> Version:
    """The last two arguments only key the cache."""
    name, number = split_ref(ref)
    if (state := State.read(Path(path))).name != name:
        raise _no_model(name)
    return state.version(number)


def _sweep(folder: Path, state: State) -> None:
    """Remove the files of deleted versions, and of commits that were cut short."""
    for file in os.listdir(folder):  # noqa: PTH208
        if (match := _VERSION_FILE.fullmatch(file)) and int(match[1]) not in state.versions:
            (folder / file).unlink()


def _no_model(name: str) -> NotFoundError:
    return NotFoundError(
        "model_not_found", f"There is no model {name!r}. Check its spelling, or train it first."
    )


def _fault(error: ConflictError) -> Card:
    return {"error": {"code": error.code, "detail": error.message}}
