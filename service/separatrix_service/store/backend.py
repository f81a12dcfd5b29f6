"""What the store asks of the place that keeps its bytes. A key is `folder/file`."""

from collections.abc import Hashable
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol, Self

from separatrix_service.errors import BusyError

ANYTHING = sentinel("ANYTHING")


class ChangedError(BusyError):
    """Another writer came first."""

    @classmethod
    def of(cls, key: str) -> Self:
        return cls("store_changed", f"Another writer changed {key} meanwhile. Try again.")


class Blob(NamedTuple):
    content: bytes
    stamp: Hashable


class Backend(Hashable, Protocol):
    def stamp(self, key: str) -> Hashable:
        """A value that changes whenever the object does; None if there is no such object."""

    def get(self, key: str) -> Blob | None: ...

    def put(
        self, key: str, content: bytes, replacing: Hashable = ANYTHING, durable: bool = True
    ) -> None:
        """Write whole; if `replacing` is given, only while it is the key's stamp."""

    def move(self, key: str, to: str) -> None:
        """Rename within a folder, which works on a full disk."""

    def delete(self, key: str) -> None: ...

    def files(self, folder: str) -> dict[str, float]:
        """A folder's files, and when each was last written."""

    def folders(self, having: str = "") -> dict[str, Hashable]:
        """All the folders; or those that have this file, each with its stamp."""

    def hold(self, key: str) -> AbstractContextManager[object]:
        """Wait for this lock and take it. It is released if its holder dies."""

    def is_held(self, key: str) -> bool: ...
