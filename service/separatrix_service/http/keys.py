"""The keys that are valid now. A file of keys is read again whenever it changes."""

import os
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from separatrix_service.logs import log
from separatrix_service.settings import Settings, keys_in


class Right(IntEnum):
    OPEN = 0
    PREDICT = 1
    FULL = 2


class Holder(NamedTuple):
    name: str
    right: Right


class Keys:
    def __init__(self, settings: Settings) -> None:
        self._files = {
            str(file): holder
            for file, holder in [
                (settings.api_key_file, _API),
                (settings.predict_key_file, _PREDICT),
            ]
            if file
        }
        given = (settings.api_key, _API), (settings.predict_key, _PREDICT)
        self._given = {key.get_secret_value().encode(): holder for key, holder in given if key}
        self._stamps: dict[str, Any] = {}
        self._by_file: dict[str, dict[bytes, Holder]] = {}
        self._valid = self._given
        # Withdrawing the last key must lock everyone out, rather than let everyone in.
        self._needed = bool(self._given)
        self.valid()

    def valid(self) -> dict[bytes, Holder] | None:
        """None on a server that has never had a key."""
        for path in self._files:
            try:
                stat = os.stat(path)  # noqa: PTH116 (A Path would double the time.)
                if (stamp := (stat.st_ctime_ns, stat.st_size, stat.st_ino)) != self._stamps.get(
                    path
                ):
                    self._read(path)
                    self._stamps[path] = stamp
            except OSError, UnicodeError:
                if self._stamps.pop(path, None):
                    log.warning("A key file cannot be read. Its last keys stay valid.")
        return self._valid if self._needed else None

    def _read(self, path: str) -> None:
        unnamed = self._files[path]
        self._by_file[path] = {
            key.encode(): Holder(name or unnamed.name, unnamed.right)
            for key, name in keys_in(Path(path)).items()
        }
        entries = [
            entry for keys in (self._given, *self._by_file.values()) for entry in keys.items()
        ]
        # A key that is listed with both rights gets the lesser.
        self._valid = dict(sorted(entries, key=lambda entry: -entry[1].right))
        self._needed |= bool(entries)


_API, _PREDICT = Holder("api", Right.FULL), Holder("predict", Right.PREDICT)
