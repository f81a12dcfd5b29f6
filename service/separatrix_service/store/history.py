"""One model's folder: a state file with a spare copy, and two files for each version.

    iris/state.json  iris/spare.json  iris/v1.joblib  iris/v1.card.json  iris/v2.joblib ...

Writers hold the model's lock, and commit by replacing its state file. Readers take no lock.
A version's files go only if it is deleted by name, or `v2.pending` marks them as uncommitted.
"""

import re
import uuid
from collections.abc import Collection, Hashable
from contextlib import AbstractContextManager, suppress

from separatrix import SeparatrixError
from separatrix_service.errors import ConflictError, DiskFullError, NotFoundError
from separatrix_service.store.backend import Backend, ChangedError
from separatrix_service.store.names import check_name
from separatrix_service.store.state import (
    CARD,
    PAYLOAD,
    PENDING,
    LostStateError,
    State,
    Version,
    check_format,
    sha256,
)

STATE, SPARE, DELETED = "state.json", "spare.json", "deleted.json"
_VERSION_FILE = re.compile(r"v([1-9][0-9]{0,17})\.(joblib|card\.json|pending)")


class History:
    """It remembers which state it last read, and replaces no other."""

    def __init__(self, backend: Backend, name: str) -> None:
        self.backend, self.name = backend, name
        # Lower case, so that a store means the same on file systems that ignore case.
        self.folder = check_name(name).lower()
        self._stamp: Hashable = None
        self.has_changed = False

    def key(self, file: str) -> str:
        return f"{self.folder}/{file}"

    def locked(self, lock: str = "lock") -> AbstractContextManager[object]:
        return self.backend.hold(self.key(lock))

    def parts(self) -> dict[int, set[str]]:
        """Which files are there for each version number, whatever the state says."""
        found: dict[int, set[str]] = {}
        for file in self.backend.files(self.folder):
            if match := _VERSION_FILE.fullmatch(file):
                found.setdefault(int(match[1]), set()).add(match[2])
        return found

    def read(self) -> State | None:
        """None if the model was never made, or has been deleted."""
        if (blob := self.backend.get(self.key(STATE))) is None:
            kept = [number for number, parts in self.parts().items() if PENDING not in parts]
            # A first commit may have ended while we looked, so look again.
            if kept and (blob := self.backend.get(self.key(STATE))) is None:
                self._stamp = None
                if max(kept) > self.record(DELETED).counter:
                    raise LostStateError.of(self.name, "missing")
        self._stamp = blob and blob.stamp
        return blob and State.decode(blob.content, self.name)

    def is_lost(self) -> bool:
        """Whether it has versions, but no state that can be read."""
        try:
            self.read()
        except LostStateError:
            return True
        return False

    def record(self, *files: str) -> State:
        """The latest readable state in these files; by default, in the state file's stand-ins."""
        found = [State(self.name)]
        for file in files or (SPARE, DELETED):
            if blob := self.backend.get(self.key(file)):
                with suppress(LostStateError):
                    found.append(State.decode(blob.content, self.name))
        return max(found, key=lambda state: state.age)

    def state(self) -> State:
        if (state := self.read()) and state.name == self.name:
            return state
        raise NotFoundError(
            "model_not_found",
            f"There is no model {self.name!r}. Check its spelling, or train it first.",
        )

    def state_to_extend(self) -> State:
        state = self.read() or self.record().emptied(self.name)
        if state.name != self.name:
            raise ConflictError(
                "name_taken",
                f"{self.name!r} differs only in case from the model {state.name!r}. "
                "Use that spelling, or another name.",
            )
        return state

    def add(self, state: State, payload: bytes, card: bytes) -> None:
        """Write the files of the latest version in `state`, over no others, and commit it."""
        number, written = state.counter, []
        contents = {PENDING: uuid.uuid4().bytes, PAYLOAD: payload, CARD: card}
        try:
            for part, content in contents.items():
                key = self.key(f"v{number}.{part}")
                self.backend.put(key, content, replacing=None, durable=part != PENDING)
                written.append(key)
            self.save(state)
        except ChangedError, DiskFullError:
            if not ((now := self.read()) and now.versions.get(number) == state.versions[number]):
                for key in reversed(written):
                    self.backend.delete(key)
            raise

    def save(self, state: State, deleted: Collection[int] = ()) -> None:
        """Commit. A state with no versions deletes the model."""
        # Listed first: the commit defeats any writer of these that has outlived its lock.
        found, content = self.parts(), state.encode()
        if state.versions:
            self.backend.put(self.key(STATE), content, replacing=self._stamp)
        elif self._stamp is not None:
            self.backend.move(self.key(STATE), self.key(DELETED))
        self.has_changed = True
        with suppress(SeparatrixError, OSError):  # The change is made: it must not seem to fail.
            for number, parts in found.items():
                unwanted = number in deleted or (PENDING in parts and number not in state.versions)
                for part in (CARD, PAYLOAD, PENDING) if unwanted else parts & {PENDING}:
                    self.backend.delete(self.key(f"v{number}.{part}"))
            if not state.versions:
                self.backend.put(self.key(DELETED), content)
            elif self._stamp is None:
                self.backend.delete(self.key(DELETED))
            self.backend.put(self.key(SPARE), content, durable=False)

    def verified(self, version: Version, part: str) -> bytes | None:
        """One of a version's files, or None if the version has been deleted meanwhile."""
        _, number, entry = version
        check_format(entry.format, str(version))
        blob = self.backend.get(self.key(f"v{number}.{part}"))
        if blob and sha256(blob.content) == version.checksum(part):
            return blob.content
        if (now := History(self.backend, self.name).read()) and now.versions.get(number) == entry:
            raise ConflictError(
                "corrupt_version",
                f"{version} is damaged: v{number}.{part} is missing or fails its checksum. "
                "Restore it from a backup, or use another version.",
            )
        return None
