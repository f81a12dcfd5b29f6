"""One model's folder: a state file, and two files for each version.

    iris/state.json  iris/v1.joblib  iris/v1.card.json  iris/v2.joblib ...

Writers hold the model's lock, and commit by replacing its state file. Readers take no lock.
"""

import re
from collections.abc import Hashable
from contextlib import AbstractContextManager

from separatrix_service.errors import ConflictError, NotFoundError
from separatrix_service.store.backend import Backend
from separatrix_service.store.names import check_name
from separatrix_service.store.state import State, Version, check_format, sha256

STATE, DELETED = "state.json", "deleted.json"
PAYLOAD, CARD = "joblib", "card.json"
_VERSION_FILE = re.compile(r"v([0-9]+)\.(joblib|card\.json)")


class History:
    """It remembers which state it last read, and replaces no other."""

    def __init__(self, backend: Backend, name: str) -> None:
        self.backend, self.name = backend, name
        # Lower case, so that a store means the same on file systems that ignore case.
        self.folder = check_name(name).lower()
        self._stamp: Hashable = None

    def key(self, file: str) -> str:
        return f"{self.folder}/{file}"

    def locked(self, lock: str = "lock") -> AbstractContextManager[object]:
        return self.backend.hold(self.key(lock))

    def read(self, file: str = STATE) -> State | None:
        blob = self.backend.get(self.key(file))
        if file == STATE:
            self._stamp = blob and blob.stamp
        return blob and State.decode(blob.content, self.name)

    def state(self) -> State:
        if (state := self.read()) and state.name == self.name:
            return state
        raise NotFoundError(
            "model_not_found",
            f"There is no model {self.name!r}. Check its spelling, or train it first.",
        )

    def state_to_extend(self) -> State:
        state = self.read() or State(self.name, (self.read(DELETED) or State("")).counter)
        if state.name != self.name:
            raise ConflictError(
                "name_taken",
                f"{self.name!r} differs only in case from the model {state.name!r}. "
                "Use that spelling, or another name.",
            )
        return state

    def save(self, state: State) -> None:
        """Commit; then remove the files of deleted versions, and of commits that were cut short."""
        if state.versions:
            self.backend.put(self.key(STATE), state.encode(), self._stamp)
        else:  # That keeps the counter.
            self.backend.move(self.key(STATE), self.key(DELETED))
        for file in self.backend.files(self.folder):
            if (match := _VERSION_FILE.fullmatch(file)) and int(match[1]) not in state.versions:
                self.backend.delete(self.key(file))

    def verified(self, version: Version, part: str) -> bytes | None:
        """One of a version's files, or None if the version has been deleted meanwhile."""
        _, number, entry = version
        check_format(entry.format, str(version))
        blob = self.backend.get(self.key(f"v{number}.{part}"))
        if blob and sha256(blob.content) == (entry.card_sha256 if part == CARD else entry.sha256):
            return blob.content
        if (now := self.read()) and now.versions.get(number) == entry:
            raise ConflictError(
                "corrupt_version",
                f"{version} is damaged: v{number}.{part} is missing or fails its checksum. "
                "Restore it from a backup, or use another version.",
            )
        return None
