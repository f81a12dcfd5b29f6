"""What the workers of one server know together. Each leaves its summaries in a common folder."""

import asyncio
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import orjson
lazy from prometheus_client.core import Metric

from separatrix_service.scoring import Scored
from separatrix_service.versions import Version

_SHARE_SECONDS = 0.25


class Observer(Protocol):
    """Keeps a summary of scored rows. It is changed only on the event loop, so it needs no lock."""

    @staticmethod
    def digest(scored: Scored) -> Any:
        """What `record` needs. This runs where the rows were scored, perhaps in another process."""

    def record(self, version: Version, digest: Any) -> None: ...

    def state(self) -> Any:
        """The summary, as JSON can hold it."""

    def metrics(self, states: Sequence[Any]) -> Iterable[Metric]:
        """Prometheus's view of every worker's state. This runs in a thread."""


class Shared:
    def __init__(self, observers: dict[str, Observer], folder: Path | None) -> None:
        self.observers = observers
        # It outlives its worker, so that no counter ever falls.
        self._file = folder and folder / f"{uuid.uuid4().hex}.json"
        self._written = b""
        self._writing = asyncio.Lock()

    async def states(self) -> dict[str, list[Any]]:
        """For each observer, its state in every worker. Another's is at most 0.25 s old."""
        own = await self.publish()
        workers = await asyncio.to_thread(self._read, own)
        return {name: [worker[name] for worker in workers] for name in self.observers}

    async def publish_forever(self) -> None:
        while self._file:
            await asyncio.sleep(_SHARE_SECONDS)
            await self.publish()

    async def publish(self) -> bytes:
        states = {name: observer.state() for name, observer in self.observers.items()}
        text = orjson.dumps(states, option=orjson.OPT_SERIALIZE_NUMPY)
        if self._file and text != self._written:
            async with self._writing:
                with suppress(OSError):  # A full disk must not stop the next attempt.
                    await asyncio.to_thread((draft := self._file.with_suffix("")).write_bytes, text)
                    draft.replace(self._file)
                    self._written = text
        return text

    def _read(self, own: bytes) -> list[Any]:
        others = {*self._file.parent.glob("*.json")} - {self._file} if self._file else ()
        return [orjson.loads(text) for text in (own, *map(Path.read_bytes, others))]
