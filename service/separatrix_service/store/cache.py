"""Loaded models, of which the least recently used make room."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from separatrix_service.store.payload import Payload
from separatrix_service.store.state import Version
from separatrix_service.store.store import Store
from separatrix_service.store.watcher import Watcher

_VERSIONS_PER_NAME = 8  # Or a model that is retrained all day would fill the cache with its past.
_OVERHEAD_BYTES = 16_384


class ModelCache[Model]:
    """Gives `build(name, version, payload)` for whatever a ref means at the moment of asking."""

    def __init__(
        self, store: Store, build: Callable[[str, int, Payload], Model], max_bytes: int
    ) -> None:
        self._store = store
        self._build = build
        self._max_bytes = max_bytes
        self._bytes = 0
        self._loaded: OrderedDict[Version, Model] = OrderedDict()
        self._by_name: dict[str, list[Version]] = {}
        self._changing = threading.Lock()
        self._loading = [threading.Lock() for _ in range(64)]
        self.resolve: Callable[[str], Version | None] = store.resolve
        """What a ref means, without a call to a bucket; None if that would take one."""
        if store.is_remote:
            self.resolve = Watcher(store.backend, self._preload).resolve

    def peek(self, ref: str) -> Model | None:
        """The model if it is loaded; safe on the event loop. An unknown ref may be refused."""
        version: Any = self.resolve(ref)
        try:
            self._loaded.move_to_end(version)
            return self._loaded[version]
        except KeyError:
            return None

    def get(self, ref: str) -> Model:
        """The model, loaded once however many threads ask together."""
        if (model := self.peek(ref)) is not None:
            return model
        version = self._store.resolve(ref)
        with self._loading[hash(version) % len(self._loading)]:
            if (model := self._loaded.get(version)) is None:
                version, payload = self._store.load(ref)
                model = self._build(version.name, version.number, payload)
                self._keep(version, model)
            return model

    def _preload(self, version: Version) -> None:
        """So that it can be scored even if the store goes down before its first request."""
        if self._bytes + _size(version) <= self._max_bytes:
            self.get(version.name)

    def _keep(self, version: Version, model: Model) -> None:
        with self._changing:
            if version in self._loaded:
                return
            self._loaded[version] = model
            self._bytes += _size(version)
            siblings = self._by_name.setdefault(version.name, [])
            siblings.append(version)
            if len(siblings) > _VERSIONS_PER_NAME:
                self._drop(siblings[0])
            # The newest stays even if it is too large, or each request would load it again.
            while self._bytes > self._max_bytes and len(self._loaded) > 1:
                with suppress(RuntimeError):  # A peek reordered the models as we looked.
                    self._drop(next(old for old in self._loaded if old != version))

    def _drop(self, version: Version) -> None:
        del self._loaded[version]
        self._bytes -= _size(version)
        self._by_name[version.name].remove(version)
        if not self._by_name[version.name]:
            del self._by_name[version.name]


def _size(version: Version) -> int:
    """A built model holds the stored arrays, and about as much again derived from them."""
    return 2 * version.entry.size + _OVERHEAD_BYTES
